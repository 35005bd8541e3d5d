package config

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"caravan/internal/base/suggest"
	"caravan/internal/spec/syntax"
)

// setting is a flag that stands for a key of the configuration.
type setting struct {
	flag, key string
	kind      string // the value's name in help; "" for a switch, and ending in "..." for a list
	help      string
}

func settings() []setting {
	return []setting{
		{"server", "server.enabled", "", "Run a server"},
		{"client", "client.enabled", "", "Run a node, which runs tasks"},
		{"data-dir", "data_dir", "path", "Where the agent keeps its state"},
		{"bind", "bind_addr", "address", "The address to listen on"},
		{"node", "name", "name", "This agent's name (default: the host name)"},
		{"region", "region", "name", "The region (default: global)"},
		{"dc", "datacenter", "name", "The datacenter (default: dc1)"},
		{"log-level", "log_level", "level", "trace, debug, info, warn, error or off"},
		{"log-json", "log_json", "", "Log as JSON lines"},
		{"bootstrap-expect", "server.bootstrap_expect", "count", "How many servers form the first cluster"},
		{"encrypt", "server.encrypt", "key", "A key that joining servers must have"},
		{"join", "server.start_join", "address...", "A server to join at start"},
		{"retry-join", "server.retry_join", "address...", "A server to join, retrying until it answers"},
		{"retry-max", "server.retry_max", "count", "How often to try joining (default: for ever)"},
		{"retry-interval", "server.retry_interval", "duration", "The pause between tries to join"},
		{"servers", "client.servers", "address...", "The servers to connect to, separated by commas"},
		{"node-class", "client.node_class", "name", "The node's class"},
		{"node-pool", "client.node_pool", "name", "The node's pool"},
		{"network-interface", "client.network_interface", "name", "The interface whose address tasks' ports get"},
		{"state-dir", "client.state_dir", "path", "Where the node keeps its state"},
		{"alloc-dir", "client.alloc_dir", "path", "Where allocations' folders are"},
		{"host-volumes-dir", "client.host_volumes_dir", "path", "Where dynamic host volumes are made"},
		{"acl-enabled", "acl.enabled", "", "Require tokens"},
		{"consul-address", "consul.address", "address", "Use this Consul in place of the built-in catalog"},
		{"vault-address", "vault.address", "address", "Use this Vault in place of the variable store"},
		{"plugin-dir", "plugin_dir", "path", ""},
		{"log-include-location", "log_include_location", "", ""},
		{"eventlog", "eventlog.enabled", "", ""},
		{"eventlog-level", "eventlog.level", "level", ""},
		{"client-intro-token", "client.intro_token", "token", "A token from \"node intro create\" (or NOMAD_CLIENT_INTRO_TOKEN)"},
		{"raft-protocol", "server.raft_protocol", "number", ""},
		{"rejoin", "server.rejoin_after_leave", "", ""},
		{"network-speed", "client.network_speed", "number", ""},
		{"preferred-address-family", "client.preferred_address_family", "name", "ipv4 or ipv6, for the address of tasks' ports"},
		{"host-volume-plugin-dir", "client.host_volume_plugin_dir", "path", ""},
		{"acl-replication-token", "acl.replication_token", "token", ""},
	}
}

// peerSettings are the other -consul-* and -vault-* flags, whose names are their keys'.
func peerSettings() []setting {
	var all []setting
	add := func(kind, names string) {
		for name := range strings.FieldsSeq(names) {
			all = append(all, setting{name, strings.ReplaceAll(strings.Replace(name, "-", ".", 1), "-", "_"), kind, ""})
		}
	}
	add("", `consul-auto-advertise consul-checks-use-advertise consul-client-auto-join consul-server-auto-join consul-ssl
		consul-verify-ssl consul-allow-unauthenticated vault-enabled vault-allow-unauthenticated vault-tls-skip-verify`)
	add("value", `consul-auth consul-token consul-ca-file consul-cert-file consul-key-file consul-client-service-name
		consul-server-service-name consul-client-http-check-name consul-server-http-check-name consul-server-serf-check-name
		consul-server-rpc-check-name consul-client-failures-before-critical consul-client-failures-before-warning
		consul-server-failures-before-critical consul-server-failures-before-warning vault-token vault-create-from-role
		vault-namespace vault-ca-file vault-ca-path vault-cert-file vault-key-file vault-tls-server-name`)
	return all
}

// arguments is what the agent's command line says.
type arguments struct {
	paths                   []string
	dev, devConnect, secure bool
	devConsul, devVault     bool
	joinToken               string
	overrides               syntax.Body
}

// override records a flag as the configuration that it stands for.
func (a *arguments) override(flagName string, value any, path ...string) {
	at := syntax.Pos{File: "-" + flagName}
	for i := len(path) - 1; i >= 0; i-- {
		value = syntax.Body{{Pos: at, Key: path[i], Value: value, Assigned: true}}
	}
	a.overrides = append(a.overrides, value.(syntax.Body)...)
}

func (a *arguments) flagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("agent", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("config", "<path> A configuration file, or a folder of them; may repeat", func(path string) error {
		a.paths = append(a.paths, path)
		return nil
	})
	flags.BoolVar(&a.dev, "dev", false, "Run a throwaway server and node on loopback")
	flags.BoolVar(&a.devConnect, "dev-connect", false, "As -dev, but listen on every address")
	flags.BoolVar(&a.devConsul, "dev-consul", false, "As -dev, with the Consul at 127.0.0.1:8500")
	flags.BoolVar(&a.devVault, "dev-vault", false, "As -dev, with the Vault at 127.0.0.1:8200")
	flags.BoolVar(&a.secure, "secure", false, "Make a CA, and turn on mutual TLS and ACLs")
	flags.StringVar(&a.joinToken, "join-token", "", "<token> Join a secure cluster (or CARAVAN_JOIN_TOKEN)")
	flags.Func("meta", "<key=value> Node metadata; may repeat", func(pair string) error {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return errors.New("write it as key=value")
		}
		a.override("meta", value, "client", "meta", key)
		return nil
	})
	for _, s := range append(settings(), peerSettings()...) {
		set := func(text string) error {
			var value any = text
			if strings.HasSuffix(s.kind, "...") {
				var list []any
				for _, part := range splitEntries(text) {
					list = append(list, strings.TrimSpace(part))
				}
				value = list
			}
			a.override(s.flag, value, strings.Split(s.key, ".")...)
			return nil
		}
		if s.kind == "" {
			flags.BoolFunc(s.flag, s.help, set)
		} else if s.help == "" {
			flags.Func(s.flag, "", set)
		} else {
			flags.Func(s.flag, "<"+strings.TrimSuffix(s.kind, "...")+"> "+s.help, set)
		}
	}
	return flags
}

// Flags returns the agent's flags, for help and completion. Rare ones have no usage text.
func Flags() *flag.FlagSet { return new(arguments).flagSet() }

// FromFlags reads the arguments of "caravan agent" and the files that they name.
// It can be called again to reload them. For -help its error is flag.ErrHelp.
func FromFlags(args []string) (*Agent, error) {
	var a arguments
	flags := a.flagSet()
	if err := flags.Parse(args); err != nil {
		return nil, suggest.FlagError(flags, err)
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("the agent takes no arguments, but was given %q; name a file with -config", flags.Arg(0))
	}
	c := a.base()
	l := newLoader(c)
	var errs []error
	for _, path := range a.paths {
		errs = append(errs, l.path(path))
	}
	l.decoder.Problems = nil
	l.decoder.Decode(a.overrides, c)
	if err := errors.Join(append(errs, l.decoder.Problems.Err())...); err != nil {
		return nil, err
	}
	if c.Dev { // as in Nomad, a file cannot take either half away
		c.Server.Enabled, c.Client.Enabled = true, true
	}
	c.Secure = c.Secure || a.secure
	l.dropVaultsThatAreOff()
	return c, c.Finish()
}

// base returns the configuration that files are laid over.
func (a *arguments) base() *Agent {
	c := Default()
	if a.dev || a.devConnect || a.devConsul || a.devVault {
		c = DefaultDev()
	}
	if a.devConnect {
		c.BindAddr, c.Client.NetworkInterface = "0.0.0.0", ""
	}
	if a.devConsul {
		c.Consul.Address = "127.0.0.1:8500"
	}
	if a.devVault {
		c.Vault.Address = "http://127.0.0.1:8200"
	}
	c.JoinToken = cmp.Or(a.joinToken, os.Getenv("CARAVAN_JOIN_TOKEN"))
	c.Client.IntroToken = os.Getenv("NOMAD_CLIENT_INTRO_TOKEN")
	c.Consul.Address = cmp.Or(os.Getenv("CONSUL_HTTP_ADDR"), c.Consul.Address)
	c.Consul.Token, c.Consul.Auth = os.Getenv("CONSUL_HTTP_TOKEN"), os.Getenv("CONSUL_HTTP_AUTH")
	c.Consul.CAFile = os.Getenv("CONSUL_CACERT")
	c.Consul.CertFile, c.Consul.KeyFile = os.Getenv("CONSUL_CLIENT_CERT"), os.Getenv("CONSUL_CLIENT_KEY")
	c.Consul.SSL, _ = strconv.ParseBool(os.Getenv("CONSUL_HTTP_SSL"))
	return c
}
