package config

import (
	"crypto/x509"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"caravan/internal/base/textfile"
)

// Ingress has a node take HTTP requests from outside, and pass them to services.
type Ingress struct {
	Enabled *bool  `hcl:"enabled"` // as written; use On
	HTTP    string `hcl:"http"`    // empty is off
	HTTPS   string `hcl:"https"`   // likewise
	ACME    *ACME  `hcl:"acme"`

	EntryPoints   []string `hcl:"entry_points"`
	DefaultDomain string   `hcl:"default_domain"`
	Middlewares   []string `hcl:"middlewares"`

	TrustedProxies []string `hcl:"trusted_proxies"`
	AccessLog      bool     `hcl:"access_log"`

	MaxHeaderBytes    int           `hcl:"max_header_bytes"`
	MaxConns          int           `hcl:"max_conns"`
	MaxConnsPerClient int           `hcl:"max_conns_per_client"`
	HeaderTimeout     time.Duration `hcl:"header_timeout"`
	IdleTimeout       time.Duration `hcl:"idle_timeout"`
	StallTimeout      time.Duration `hcl:"stall_timeout"`
	HoldTimeout       time.Duration `hcl:"hold_timeout"`
	WakeTimeout       time.Duration `hcl:"wake_timeout"`

	On bool
	// Preview is the ingress that -dev has unasked: on a free loopback port, and started by the first route.
	Preview bool
}

// ACME names the authority from which certificates are ordered.
type ACME struct {
	Email     string `hcl:"email"`
	Directory string `hcl:"directory"`
	CAFile    string `hcl:"ca_file"`
	// Roots is the content of CAFile.
	Roots []byte `json:"-"`
}

// LetsEncrypt is the directory of an acme block that names none.
const LetsEncrypt = "https://acme-v02.api.letsencrypt.org/directory"

// DefaultIngress returns the settings of an empty ingress block.
func DefaultIngress() Ingress {
	return Ingress{
		HTTP: ":80", HTTPS: ":443", MaxHeaderBytes: 64 << 10, MaxConns: 20_000, MaxConnsPerClient: 2_000,
		HeaderTimeout: 10 * time.Second, IdleTimeout: 90 * time.Second, StallTimeout: time.Minute,
		HoldTimeout: 5 * time.Second, WakeTimeout: time.Minute,
	}
}

// ParseRange reads a subnet, or an address as the subnet of it alone.
func ParseRange(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	return netip.ParsePrefix(text)
}

func (c *Agent) finishIngress() {
	in := &c.Ingress
	in.Preview = c.Dev && c.Client.Enabled && in.Enabled == nil
	in.On = in.Preview || in.Enabled != nil && *in.Enabled
	if in.Preview && in.HTTP == DefaultIngress().HTTP {
		in.HTTP = "127.0.0.1:0"
	}
	if in.Preview && in.HTTPS == DefaultIngress().HTTPS {
		in.HTTPS = ""
	}
	if in.ACME != nil && in.ACME.Directory == "" {
		in.ACME.Directory = LetsEncrypt
	}
}

func (c *Agent) validateIngress(f *faults) {
	in := &c.Ingress
	f.unless(in.ACME == nil || in.Enabled != nil, "ingress has an acme block, and is not turned on: add enabled = true")
	if !in.On {
		return
	}
	f.unless(c.Client.Enabled, "the ingress runs on a node: enable the client block too, or move the ingress block to a node")
	f.unless(in.HTTP != "" || in.HTTPS != "", "ingress needs an address in http or https")
	for _, listener := range [][2]string{{"http", in.HTTP}, {"https", in.HTTPS}} {
		f.unless(listener[1] == "" || isListenAddress(listener[1]),
			`ingress.%s must be like ":80" or "10.0.0.5:8080", or "" for off, not %q`, listener[0], listener[1])
	}
	for _, text := range in.TrustedProxies {
		_, err := ParseRange(text)
		f.unless(err == nil, `ingress.trusted_proxies must list addresses and subnets, such as "10.0.0.0/24"; %q is neither`, text)
	}
	for _, line := range in.Middlewares {
		key, _, _ := strings.Cut(line, "=")
		f.unless(strings.Contains(key, ".") && key != line && !strings.HasPrefix(key, "traefik."),
			`ingress.middlewares must list lines such as "office.ipallowlist.sourcerange=10.0.0.0/8", not %q`, line)
	}
	f.unless(min(in.MaxConns, in.MaxConnsPerClient) >= 0, "ingress.max_conns and max_conns_per_client must not be negative; zero is no limit")
	f.unless(in.MaxHeaderBytes >= 1024, "ingress.max_header_bytes must be at least 1024")
	f.unless(min(in.HeaderTimeout, in.IdleTimeout, in.StallTimeout, in.HoldTimeout, in.WakeTimeout) > 0,
		"the timeouts of ingress must be greater than zero")
	if in.ACME != nil {
		f.unless(in.HTTP != "" && in.HTTPS != "", "ingress.acme needs both http, where the authority checks a name, and https")
		in.ACME.load(f)
	}
}

func isListenAddress(text string) bool {
	host, port, err := net.SplitHostPort(text)
	_, badPort := strconv.ParseUint(port, 10, 16)
	_, badHost := netip.ParseAddr(host)
	return err == nil && badPort == nil && (host == "" || badHost == nil)
}

func (a *ACME) load(f *faults) {
	directory, err := url.Parse(a.Directory)
	f.unless(err == nil && directory.Scheme == "https" && directory.Host != "",
		"ingress.acme.directory must be an https URL, not %q", a.Directory)
	f.unless(a.Email == "" || strings.Contains(a.Email, "@"), "ingress.acme.email must be an address, not %q", a.Email)
	if a.CAFile == "" {
		return
	}
	a.Roots, err = textfile.Read(a.CAFile)
	f.unless(err == nil, "ingress.acme.ca_file: %v", err)
	f.unless(err != nil || x509.NewCertPool().AppendCertsFromPEM(a.Roots), "ingress.acme.ca_file: %s holds no PEM certificate", a.CAFile)
}
