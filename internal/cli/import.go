package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"

	"caravan/internal/agent/features"
	"caravan/internal/feature/importing"
)

func importCommands() []*command {
	return []*command{{
		name: "import", setup: importCluster,
		summary: "Copy a Nomad cluster's jobs, variables and ACLs, and Consul's keys",
		details: "It only reads the source, and without -apply it only reports. It is safe to run again.\n" +
			"NOMAD_* variables describe the source, CONSUL_* ones Consul, and CARAVAN_* ones or the usual flags the destination.\n" +
			"Exits with 1 if something could not be read, differs or was refused.",
		example: "import -from http://nomad.example:4646 -consul consul.example:8500\nimport -from http://nomad.example:4646 -apply",
	}}
}

// sourceFlags declares how to reach Nomad.
func (c *call) sourceFlags() *api.Config {
	from := &api.Config{TLSConfig: &api.TLSConfig{CAPath: c.getenv("NOMAD_CAPATH"), TLSServerName: c.getenv("NOMAD_TLS_SERVER_NAME")}}
	from.TLSConfig.Insecure, _ = strconv.ParseBool(c.getenv("NOMAD_SKIP_VERIFY"))
	c.flags.StringVar(&from.Address, "from", "", "<address> Nomad's HTTP address")
	c.flags.StringVar(&from.Region, "from-region", "", "<region> Its region, if it has several")
	c.flags.StringVar(&from.SecretID, "from-token", "", "<token> A management token for it (or NOMAD_TOKEN)")
	c.flags.StringVar(&from.TLSConfig.CACert, "from-ca-cert", "", "<path> Its CA (or NOMAD_CACERT)")
	c.flags.StringVar(&from.TLSConfig.ClientCert, "from-client-cert", "", "<path> A certificate for it (or NOMAD_CLIENT_CERT)")
	c.flags.StringVar(&from.TLSConfig.ClientKey, "from-client-key", "", "<path> That certificate's key (or NOMAD_CLIENT_KEY)")
	return from
}

func (c *call) sourceClient(from *api.Config) (*api.Client, error) {
	tls := from.TLSConfig
	for variable, field := range map[string]*string{
		"TOKEN": &from.SecretID, "CACERT": &tls.CACert, "CLIENT_CERT": &tls.ClientCert, "CLIENT_KEY": &tls.ClientKey,
	} {
		*field = cmp.Or(*field, c.getenv("NOMAD_"+variable))
	}
	from.Address = withScheme(from.Address, map[bool]string{true: "http://", false: "https://"}[tls.CACert == ""])
	return newClient(*from)
}

// destination returns the agent to write to, once it has proved to be Caravan's and not the source.
func (c *call) destination(source string) (*api.Client, error) {
	if c.config.Address == source {
		return nil, fmt.Errorf("%s is both source and destination; give Caravan's address with -address or CARAVAN_ADDR", source)
	}
	c.in("")
	_, err := get[[]any](c, route("why"))
	if isNotFound(err) {
		return nil, fmt.Errorf("the agent at %s is not Caravan; give its address with -address or CARAVAN_ADDR", c.config.Address)
	} else if err != nil {
		return nil, fmt.Errorf("reach Caravan at %s: %w", c.config.Address, err)
	}
	return c.client, nil
}

func importCluster(c *call) func() error {
	var options importing.Options
	from := c.sourceFlags()
	consulAddress := c.textFlag("consul", "<address> Copy this Consul's keys too")
	consulToken := c.textFlag("consul-token", "<token> A token for it (or CONSUL_HTTP_TOKEN)")
	c.flags.BoolVar(&options.Apply, "apply", false, "Copy, and not only report")
	c.flags.BoolVar(&options.Start, "start", false, "Start the jobs that run in Nomad; otherwise they arrive stopped")
	c.flags.BoolVar(&options.Overwrite, "overwrite", false, "Replace objects of the same name that differ")
	c.flags.BoolVar(&c.asJSON, "json", false, "Print the report as JSON")
	return func() (err error) {
		if err := c.needFlags("from"); err != nil {
			return err
		}
		options.From, err = c.sourceClient(from)
		if err != nil {
			return err
		}
		if *consulAddress != "" {
			options.Consul, err = consul.NewClient(&consul.Config{Address: *consulAddress, Token: *consulToken})
			if err != nil {
				return err
			}
		}
		options.To, err = c.destination(options.From.Address())
		if err != nil && options.Apply {
			return err
		} else if err != nil {
			c.warn(fmt.Sprintf("everything counts as new, since there is nothing to compare with: %v", err))
		}
		results := []importing.Result{}
		options.Report = func(r importing.Result) {
			results = append(results, r)
			if !c.asJSON {
				c.printImported(r)
			}
		}
		ctx, cancel := signal.NotifyContext(c.ctx, os.Interrupt, syscall.SIGTERM)
		defer cancel()
		err = importing.Do(ctx, options, features.All().Imports())
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("%v", err) // not wrapped: the usual cures are about the destination
		}
		incomplete := c.show(results, nil, func() { c.printImportSummary(results, options, err != nil) })
		if err != nil {
			return errors.New("interrupted; what is not listed above was not copied. Run the command again to go on")
		}
		for _, r := range results {
			if r.Outcome.Incomplete() {
				incomplete = exitCode(1)
			}
		}
		return incomplete
	}
}

func (c *call) printImported(r importing.Result) {
	with := map[importing.Outcome]colour{importing.Same: faint, importing.LeftOut: yellow}[r.Outcome]
	if r.Outcome.Incomplete() {
		with = red
	}
	fmt.Fprintln(c.Stdout, c.paint(cmp.Or(with, green), fmt.Sprintf("%-10s", r.Outcome)), clean(strings.TrimSpace(r.Kind+" "+r.Name)))
	for _, note := range r.Notes {
		c.printf("%10s - %s", "", clean(note))
	}
}

func (c *call) printImportSummary(results []importing.Result, options importing.Options, interrupted bool) {
	counts := map[importing.Outcome]int{}
	problems, stopped := 0, false
	for _, r := range results {
		counts[r.Outcome]++
		if r.Outcome.Incomplete() {
			problems++
		}
		stopped = stopped || r.Kind == "job" && r.Outcome == importing.New && !options.Start
	}
	changed := counts[importing.New] + counts[importing.Replaced] + counts[importing.Started]
	verb := map[bool]string{true: "copied", false: "to copy"}[options.Apply]
	c.printf("\n%d %s, %d there already, %d left out, %d with a problem.",
		changed, verb, counts[importing.Same], counts[importing.LeftOut], problems)
	switch {
	case interrupted:
	case !options.Apply:
		c.printf("Nothing was changed. To copy, add -apply.")
	case stopped:
		c.printf("The jobs are stopped. Start one with \"%s job start JOB\", or all by importing again with -start.", c.program)
	}
}
