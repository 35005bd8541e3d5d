package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"caravan/internal/base/textfile"
	"caravan/internal/link/pki"
)

func tlsCommands() []*command {
	return []*command{
		{
			name: "tls ca create", local: true, setup: caCreate,
			summary: "Make a certificate authority",
			details: `"agent -secure" needs none of this: it makes and renews its own.`,
			example: "tls ca create",
		},
		{
			name: "tls cert create", local: true, setup: certCreate,
			summary: "Make a certificate for a server, a node or the CLI",
			example: "tls cert create -server -additional-ipaddress 10.0.0.1",
		},
		{
			name: "tls ca info", args: "FILE", local: true, setup: certInfo,
			summary: "Show a certificate authority",
			example: "tls ca info nomad-agent-ca.pem",
		},
		{
			name: "tls cert info", args: "FILE", local: true, setup: certInfo,
			summary: "Show a certificate",
			example: "tls cert info global-server-nomad.pem",
		},
	}
}

const day = 24 * time.Hour

// savePair writes NAME.pem and NAME-key.pem, or neither.
func (c *call) savePair(pair *pki.Pair, name, kind string) error {
	if err := create(name+".pem", pair.CertificatePEM, 0o644); err != nil {
		return err
	}
	if err := create(name+"-key.pem", pair.KeyPEM, 0o600); err != nil {
		return errors.Join(err, os.Remove(name+".pem"))
	}
	return c.done(nil, "==> %s certificate saved to: %s.pem\n==> %[1]s certificate key saved to: %[2]s-key.pem", kind, name)
}

func caCreate(c *call) func() error {
	var options pki.CAOptions
	days := c.flags.Int("days", 1825, "<count> How long it lasts")
	domain := c.flags.String("domain", "nomad", "<name> The last part of agents' names")
	constrain := c.boolFlag("name-constraint", "Let it sign only for the domain and localhost")
	more := c.listFlag("additional-domain", "<name> With -name-constraint, for this too")
	s := &options.Subject
	c.flags.StringVar(&s.CommonName, "common-name", "", "<name> The subject's common name")
	for name, field := range map[string]*[]string{
		"country": &s.Country, "locality": &s.Locality, "organization": &s.Organization, "organizational-unit": &s.OrganizationalUnit,
		"postal-code": &s.PostalCode, "province": &s.Province, "street-address": &s.StreetAddress,
	} {
		c.flags.Func(name, "<text> The subject's "+name, func(value string) error {
			*field = append(*field, value)
			return nil
		})
	}
	return func() error {
		options.Lifetime = time.Duration(*days) * day
		if *days < 1 || *days > 36500 {
			return errors.New("-days must be between 1 and 36500")
		} else if *constrain {
			options.Domains = slices.Compact(append([]string{"nomad", *domain, "localhost"}, *more...))
		} else if len(*more) > 0 {
			return errors.New("-additional-domain needs -name-constraint")
		}
		pair, err := pki.NewCA(options)
		if err != nil {
			return err
		}
		return c.savePair(pair, *domain+"-agent-ca", "CA")
	}
}

func certCreate(c *call) func() error {
	roles := map[string]*bool{
		pki.RoleServer: c.boolFlag("server", "For a server"), pki.RoleClient: c.boolFlag("client", "For a node"),
		pki.RoleCLI: c.boolFlag("cli", "For the command line"),
	}
	days := c.flags.Int("days", 365, "<count> How long it lasts")
	domain := c.flags.String("domain", "nomad", "<name> The last part of agents' names")
	region := c.flags.String("region", "global", "<name> The cluster's region")
	caFile := c.textFlag("ca", "<path> The CA (default: DOMAIN-agent-ca.pem)")
	keyFile := c.textFlag("key", "<path> Its key (default: DOMAIN-agent-ca-key.pem)")
	names := c.listFlag("additional-dnsname", "<name> Another name that it proves")
	addresses := c.listFlag("additional-ipaddress", "<address> Another address that it proves")
	return func() error {
		chosen := slices.DeleteFunc(sortedKeys(roles), func(role string) bool { return !*roles[role] })
		if len(chosen) != 1 {
			return errors.New("give one of -server, -client and -cli")
		} else if *days < 1 || *days > 36500 {
			return errors.New("-days must be between 1 and 36500")
		} else if i := slices.IndexFunc(*addresses, func(a string) bool { return net.ParseIP(a) == nil }); i >= 0 {
			return fmt.Errorf("%q is not an IP address; give a name with -additional-dnsname", (*addresses)[i])
		}
		certificate, noCertificate := textfile.Read(cmp.Or(*caFile, *domain+"-agent-ca.pem"))
		key, noKey := textfile.Read(cmp.Or(*keyFile, *domain+"-agent-ca-key.pem"))
		if err := cmp.Or(noCertificate, noKey); err != nil {
			return fmt.Errorf("%w; make a CA with \"%s tls ca create\", or name yours with -ca and -key", err, c.program)
		}
		role := chosen[0]
		own := slices.Compact([]string{role + "." + *region + "." + *domain, pki.Name(role, *region), "localhost", "127.0.0.1"})
		pair, err := (&pki.Pair{CertificatePEM: certificate, KeyPEM: key}).Issue(pki.Leaf{
			Names: slices.Concat(own, *names, *addresses), Lifetime: time.Duration(*days) * day, ClientOnly: role == pki.RoleCLI,
		})
		if err != nil {
			return err
		}
		return c.savePair(pair, *region+"-"+role+"-"+*domain,
			map[string]string{pki.RoleServer: "Server", pki.RoleClient: "Client", pki.RoleCLI: "Cli"}[role])
	}
}

func certInfo(c *call) func() error {
	return func() error {
		text, err := c.readText(c.args[0])
		if err != nil {
			return err
		}
		cert, err := pki.ParseCertificate(text)
		if err != nil {
			return fmt.Errorf("%s: %w", c.args[0], err)
		}
		c.pairs(row{"Serial Number", cert.SerialNumber}, row{"Issuer CN", cert.Issuer.CommonName},
			row{"Common Name", cert.Subject.CommonName},
			row{"Expiry Date", cert.NotAfter}, row{"DNS Names", cert.DNSNames}, row{"IP Addresses", cert.IPAddresses},
			row{"Permitted DNS Domains", cert.PermittedDNSDomains})
		return nil
	}
}
