//go:build linux

package image

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"caravan/internal/base/textfile"
)

// transport holds the node's rules on whom a pull may speak to, and how.
type transport struct {
	insecure []string
	caFile   string
	byHost   sync.Map
}

// dockerCerts is where a Docker engine keeps each registry's CAs and client certificate.
const dockerCerts = "/etc/docker/certs.d"

// allowsPlain reports whether a host may be reached without verified TLS.
func (t *transport) allowsPlain(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	if name == "localhost" || err == nil && address.IsLoopback() {
		return true
	}
	for _, entry := range t.insecure {
		if prefix, bad := netip.ParsePrefix(entry); bad == nil {
			if prefix.Contains(address) {
				return true
			}
		} else if listed := CanonicalHost(entry); listed == host || listed == name {
			return true
		}
	}
	return false
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if address, err := netip.ParseAddr(r.URL.Hostname()); err == nil && address.Unmap().IsLinkLocalUnicast() {
		return nil, fatal{fmt.Errorf("%s is a link-local address, which a pull never contacts", address)}
	}
	if r.URL.Scheme != "https" && !t.allowsPlain(r.URL.Host) {
		return nil, fatal{errPlain(r.URL.Host)}
	}
	inner, known := t.byHost.Load(r.URL.Host)
	if !known {
		config, err := t.tlsConfig(r.URL.Host)
		if err != nil {
			return nil, fatal{err}
		}
		inner, _ = t.byHost.LoadOrStore(r.URL.Host, &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
			TLSClientConfig: config, TLSHandshakeTimeout: 15 * time.Second, ResponseHeaderTimeout: time.Minute,
			IdleConnTimeout: 10 * time.Second, MaxIdleConnsPerHost: layersAtOnce, DisableCompression: true,
		})
	}
	response, err := inner.(*http.Transport).RoundTrip(r)
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		t.byHost.Delete(r.URL.Host) // so that a CA that is added later is read
		return nil, fatal{fmt.Errorf("%w; put its CA in the plugin's ca_file or in %s/%s/ca.crt", err, dockerCerts, r.URL.Host)}
	}
	return response, err
}

func errPlain(host string) error {
	return fmt.Errorf("%s speaks plain HTTP; to allow that, add it to insecure_registries in the docker plugin's config", host)
}

func (t *transport) tlsConfig(host string) (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: t.allowsPlain(host)}
	dir := filepath.Join(dockerCerts, filepath.Base(host))
	authorities, _ := filepath.Glob(filepath.Join(dir, "*.crt"))
	if t.caFile != "" {
		authorities = append(authorities, t.caFile)
	}
	for _, path := range authorities {
		if config.RootCAs == nil {
			config.RootCAs, _ = x509.SystemCertPool()
			if config.RootCAs == nil {
				config.RootCAs = x509.NewCertPool()
			}
		}
		pem, err := textfile.Read(path)
		if err != nil {
			return nil, fmt.Errorf("read the registry's CA: %w", err)
		}
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", path)
		}
	}
	clients, _ := filepath.Glob(filepath.Join(dir, "*.cert"))
	for _, path := range clients {
		pair, err := textfile.KeyPair(path, strings.TrimSuffix(path, ".cert")+".key")
		if err != nil {
			return nil, fmt.Errorf("read the client certificate %s: %w", path, err)
		}
		config.Certificates = append(config.Certificates, pair)
	}
	return config, nil
}
