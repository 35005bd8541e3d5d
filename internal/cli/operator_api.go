package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"caravan/internal/model"
)

func apiCommands() []*command {
	return []*command{{
		name: "operator api", args: "ROUTE", setup: operatorAPI,
		summary: "Call the HTTP API, with this command's address, token and TLS settings",
		details: "Standard input, if there is any, is the request's body.",
		example: "operator api /v1/jobs\noperator api -X DELETE '/v1/job/web?purge=true'",
	}}
}

// request builds a request for a route, with the call's scope and credentials.
func (c *call) request(method, path string, header http.Header, body io.Reader) (*http.Request, error) {
	base := c.config.Address
	if strings.HasPrefix(base, "unix://") {
		base = "http://127.0.0.1" // the client dials the socket whatever the host
	}
	if !strings.HasPrefix(path, "http://") && !strings.HasPrefix(path, "https://") {
		path = base + "/" + strings.TrimPrefix(path, "/")
	}
	r, err := http.NewRequestWithContext(c.ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	for name, value := range map[string]string{"namespace": c.config.Namespace, "region": c.config.Region} {
		if value != "" && !r.URL.Query().Has(name) {
			r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&"+name+"="+url.QueryEscape(value), "&")
		}
	}
	if c.config.SecretID != "" {
		r.Header.Set("X-Nomad-Token", c.config.SecretID)
	}
	if login := c.config.HttpAuth; login != nil {
		r.SetBasicAuth(login.Username, login.Password)
	}
	for name, values := range header {
		r.Header[name] = values
	}
	return r, nil
}

func (c *call) do(method, path string, header http.Header, body io.Reader) (*http.Response, error) {
	r, err := c.request(method, path, header, body)
	if err != nil {
		return nil, err
	}
	return c.client.Raw().Do(r)
}

func operatorAPI(c *call) func() error {
	method := c.textFlag("X", "<method> The HTTP method (default: GET, or POST with a body)")
	lines := c.listFlag("H", "<header> A header, as 'Name: value'")
	filter, dry := c.textFlag("filter", "<expression> Filter a list"), c.boolFlag("dryrun", "Print a curl command in place of calling")
	verbose := c.boolFlag("verbose", "Print the status and headers on standard error")
	return func() error {
		header := http.Header{}
		for _, line := range *lines {
			name, value, _ := strings.Cut(line, ":")
			header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
		}
		var body []byte
		var err error
		if !isTerminal(c.Stdin) && *method != http.MethodGet {
			body, err = io.ReadAll(c.Stdin)
			if len(body) > 0 {
				*method = cmp.Or(*method, http.MethodPost)
			}
		}
		r, invalid := c.request(strings.ToUpper(cmp.Or(*method, http.MethodGet)), c.args[0], header, bytes.NewReader(body))
		err = cmp.Or(err, invalid)
		if err != nil {
			return err
		}
		if *filter != "" {
			r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&filter="+url.QueryEscape(*filter), "&")
		}
		if *dry {
			return c.done(nil, "%s", c.curlFor(r, len(body) > 0))
		}
		reply, err := c.client.Raw().Do(r)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if *verbose {
			c.notef("> %s %s\n< %s", r.Method, r.URL, reply.Status)
			for _, name := range sortedKeys(reply.Header) {
				c.notef("< %s: %s", name, strings.Join(reply.Header[name], ", "))
			}
		}
		_, err = io.Copy(c.Stdout, reply.Body)
		if isTerminal(c.Stdout) {
			c.printf("")
		}
		return err
	}
}

// curlFor leaves the token out, and names its variable.
func (c *call) curlFor(r *http.Request, hasBody bool) string {
	words := []string{"curl", "-X " + r.Method}
	if hasBody {
		words = append(words, "--data-binary @-")
	}
	tls := c.config.TLSConfig
	for _, option := range [][2]string{
		{"--cacert", tls.CACert}, {"--capath", tls.CAPath}, {"--cert", tls.ClientCert}, {"--key", tls.ClientKey},
	} {
		if option[1] != "" {
			words = append(words, option[0]+" "+model.ShellWord(option[1]))
		}
	}
	if tls.Insecure {
		words = append(words, "--insecure")
	}
	for _, name := range sortedKeys(r.Header) {
		switch {
		case name == "X-Nomad-Token":
			words = append(words, `-H "X-Nomad-Token: ${CARAVAN_TOKEN:-$NOMAD_TOKEN}"`)
		case name == "Authorization" && c.config.HttpAuth != nil:
			words = append(words, `-u "${CARAVAN_HTTP_AUTH:-$NOMAD_HTTP_AUTH}"`)
		default:
			words = append(words, "-H "+model.ShellWord(fmt.Sprintf("%s: %s", name, r.Header.Get(name))))
		}
	}
	return strings.Join(append(words, model.ShellWord(r.URL.String())), " \\\n  ")
}

// refusal turns an answer with an unwanted status into an error.
func refusal(reply *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(reply.Body, 4096))
	return fmt.Errorf("%s (%s)", reply.Status, bytes.TrimSpace(text))
}
