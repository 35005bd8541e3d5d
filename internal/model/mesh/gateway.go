package mesh

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"caravan/internal/model"
)

// GatewayHost returns an entry of a gateway's hosts as requests are matched by it: with no port, in lower case.
func GatewayHost(entry string) string {
	if host, _, err := net.SplitHostPort(entry); err == nil {
		entry = host
	}
	return strings.ToLower(entry)
}

// GatewayNames returns the host names that the certificate of a gateway with TLS has.
func GatewayNames(s *model.Service) []string {
	ingress := model.Val(model.Val(model.Val(s.Connect).Gateway).Ingress)
	if !model.Val(ingress.TLS).Enabled {
		return nil
	}
	names := []string{"*.ingress.consul"}
	for _, listener := range ingress.Listeners {
		for _, service := range listener.Services {
			for _, host := range service.Hosts {
				names = append(names, GatewayHost(host))
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == Any })
}

// GatewayTLS reads a gateway's tls block, which has Consul's words.
func GatewayTLS(block *model.ConsulGatewayTLSConfig) (*tls.Config, error) {
	var problems []error
	version := func(key, name string, otherwise uint16) uint16 {
		number, known := map[string]uint16{
			"": otherwise, "TLS_AUTO": otherwise,
			"TLSv1_0": tls.VersionTLS10, "TLSv1_1": tls.VersionTLS11, "TLSv1_2": tls.VersionTLS12, "TLSv1_3": tls.VersionTLS13,
		}[name]
		if !known {
			problems = append(problems, fmt.Errorf("%s must be TLS_AUTO, or one of TLSv1_0 to TLSv1_3, not %q", key, name))
		}
		return number
	}
	secure := &tls.Config{
		MinVersion: version("tls_min_version", block.TLSMinVersion, tls.VersionTLS12),
		MaxVersion: version("tls_max_version", block.TLSMaxVersion, tls.VersionTLS13),
	}
	if len(problems) == 0 && secure.MaxVersion < secure.MinVersion {
		problems = append(problems, errors.New("tls_max_version is below tls_min_version, which is TLSv1_2 unless it is set"))
	}
	fits := len(block.CipherSuites) == 0
	for _, name := range block.CipherSuites {
		at := slices.IndexFunc(tls.CipherSuites(), func(s *tls.CipherSuite) bool { return s.Name == name })
		if at < 0 {
			problems = append(problems, fmt.Errorf("cipher_suites: %q is unknown or unsafe", name))
			continue
		}
		secure.CipherSuites, fits = append(secure.CipherSuites, tls.CipherSuites()[at].ID), fits || strings.Contains(name, "ECDSA")
	}
	if !fits {
		problems = append(problems, errors.New("cipher_suites needs one for ECDSA, as that is the gateway's key"))
	}
	return secure, errors.Join(problems...)
}
