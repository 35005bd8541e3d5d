package config

import (
	"encoding/json"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/cloud/discover"
	"caravan/internal/spec/syntax"
)

// Entries name servers: each by an address, or by a question to a cloud or a command.
type Entries []string

// MarshalJSON leaves out the settings of a question, which may hold a secret.
func (e Entries) MarshalJSON() ([]byte, error) {
	shown := slices.Clone([]string(e))
	for i, entry := range shown {
		if discover.Asks(entry) {
			source, _ := discover.Parse(entry) // a faulty one has no name
			shown[i] = source.String()
		}
	}
	return json.Marshal(shown)
}

// splitEntries cuts a flag's value at commas, unless it is one question.
func splitEntries(text string) []string {
	if discover.Asks(text) {
		return []string{text}
	}
	return strings.Split(text, ",")
}

// DefaultCluster names the Consul or Vault of a block with no name.
const DefaultCluster = "default"

func defaultConsul() Consul {
	return Consul{
		VerifySSL: true, Timeout: 5 * time.Second,
		AutoAdvertise: true, ServerAutoJoin: true, ClientAutoJoin: true,
		ServerServiceName: "nomad", ClientServiceName: "nomad-client",
		ServiceAuthMethod: "nomad-workloads", TaskAuthMethod: "nomad-workloads",
	}
}

func defaultVault() Vault { return Vault{JWTAuthBackendPath: "jwt-nomad"} }

// AllConsuls returns the settings of every Consul by name, the default one too.
func (c *Agent) AllConsuls() map[string]*Consul {
	all := map[string]*Consul{DefaultCluster: &c.Consul}
	maps.Copy(all, c.Consuls)
	return all
}

// AllVaults is AllConsuls for Vault.
func (c *Agent) AllVaults() map[string]*Vault {
	all := map[string]*Vault{DefaultCluster: &c.Vault}
	maps.Copy(all, c.Vaults)
	return all
}

// takeNamedClusters reads the consul or vault blocks that have a name, and reports whether it left none.
func (l *loader) takeNamedClusters(item *syntax.Item) bool {
	blocks, ok := item.Blocks()
	if !ok {
		return false
	}
	kept := []any{}
	for _, block := range blocks {
		name := DefaultCluster
		if written := block.Body().Find("name"); written != nil {
			l.decoder.Value(written, &name)
		}
		switch {
		case name == DefaultCluster || name == "":
			kept = append(kept, block.Value)
		case item.Key == "consul":
			l.noteAdvertising(block.Body())
			l.decoder.Decode(block.Body(), entryOf(&l.agent.Consuls, name, defaultConsul()))
		default:
			l.decoder.Decode(block.Body(), entryOf(&l.agent.Vaults, name, defaultVault()))
		}
	}
	item.Value = kept
	return len(kept) == 0
}

// noteAdvertising tells of the keys by which agents find each other, in a consul block with a name.
func (l *loader) noteAdvertising(body syntax.Body) {
	const keys = "auto_advertise server_auto_join client_auto_join server_service_name client_service_name tags checks_use_advertise"
	for _, item := range body {
		if slices.Contains(strings.Fields(keys), item.Key) && !says(item, "false") {
			l.note(item.Pos, "%s has no effect in a consul block with a name: agents advertise themselves in the default one", item.Key)
		}
	}
}

func entryOf[T any](all *map[string]*T, name string, fresh T) *T {
	if *all == nil {
		*all = map[string]*T{}
	}
	if (*all)[name] == nil {
		(*all)[name] = &fresh
	}
	return (*all)[name]
}

func (l *loader) dropVaultsThatAreOff() {
	if l.vaultsOff[&l.agent.Vault] {
		l.agent.Vault.Address = ""
	}
	maps.DeleteFunc(l.agent.Vaults, func(_ string, vault *Vault) bool { return l.vaultsOff[vault] })
}

func isWord(text, signs string) bool {
	return text != "" && strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789"+signs) == ""
}

// IsDNSName reports whether a certificate can be for a name, which may begin with "*.". Names under .nomad prove roles, and are not.
func IsDNSName(name string) bool {
	labels := strings.Split(strings.TrimPrefix(name, "*."), ".")
	return len(name) <= 253 && net.ParseIP(name) == nil && !strings.EqualFold(labels[len(labels)-1], "nomad") &&
		!slices.ContainsFunc(labels, func(label string) bool { return !isWord(label, "-") || len(label) > 63 })
}

// MostDNSNames bounds tls.dns_names.
const MostDNSNames = 32

func (c *Agent) validateSite(f *faults) {
	const badCluster = "the %s block named %q needs an address, and a name of letters, digits, - and _"
	for _, name := range slices.Sorted(maps.Keys(c.Consuls)) {
		f.unless(c.Consuls[name].Address != "" && isWord(name, "-_"), badCluster, "consul", name)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Vaults)) {
		f.unless(c.Vaults[name].Address != "" && isWord(name, "-_"), badCluster, "vault", name)
	}
	for _, name := range slices.Concat(c.TLS.DNSNames, c.Server.NodeDNSNames) {
		f.unless(IsDNSName(name), `tls.dns_names and server.node_dns_names take names such as "a.example.com" or "*.example.com", `+
			"and none under .nomad; %q is not one", name)
	}
	f.unless(len(c.TLS.DNSNames) <= MostDNSNames, "tls.dns_names takes at most %d names", MostDNSNames)
	f.unless(len(c.TLS.DNSNames) == 0 || c.TLS.CertFile == "",
		`tls.dns_names is for the certificates of a secure cluster: with cert_file, use "caravan tls cert create -additional-dnsname"`)
	f.unless(c.Client.NodeMaxAllocs >= 0, "client.node_max_allocs must not be negative; zero is no limit")
	if family := c.Client.PreferredAddressFamily; family != "" {
		f.oneOf("client.preferred_address_family", family, "ipv4", "ipv6")
	}
	c.Plugins.Docker.AllowedModes.validate(f)
	if c.Server.Enabled {
		c.Server.validateSite(f)
		c.validateKeyrings(f)
	}
}

func (m AllowedModes) validate(f *faults) {
	check := func(key string, modes []string, known ...string) {
		for _, mode := range modes {
			if mode != "" && !strings.Contains(mode, "*") && !strings.HasPrefix(mode, "container:") {
				f.oneOf(`plugin "docker": allowed_modes.`+key, mode, known...)
			}
		}
	}
	check("pid", m.PID, "host", "container")
	check("ipc", m.IPC, "host", "container", "none", "private", "shareable", "sharable")
	check("userns", m.Userns, "host")
	check("uts", m.UTS, "host")
}

func (s *Server) validateSite(f *faults) {
	intro := s.ClientIntroduction
	f.oneOf("server.client_introduction.enforcement", intro.Enforcement, IntroductionNone, IntroductionWarn, IntroductionStrict)
	f.unless(intro.DefaultIdentityTTL > 0 && intro.DefaultIdentityTTL <= intro.MaxIdentityTTL,
		"server.client_introduction.default_identity_ttl must be greater than zero, and at most max_identity_ttl")
	f.unless(!s.NonVotingServer || s.BootstrapExpect != 1,
		"a non_voting_server cannot start a cluster: leave out bootstrap_expect, and join it to the others")
	if s3 := s.Snapshot.S3; s3 != nil {
		f.unless(s3.Bucket != "" && !strings.ContainsAny(s3.Bucket, "/:"), "server.snapshot.s3 needs a bucket, by its bare name")
		f.unless(s.Snapshot.Interval > 0, "server.snapshot has an s3 block, and no interval")
		f.unless((s3.AccessKeyID == "") == (s3.SecretAccessKey == ""),
			"server.snapshot.s3 needs both access_key_id and secret_access_key, or neither")
		f.unless(s3.Endpoint == "" || strings.HasPrefix(s3.Endpoint, "https://") || strings.HasPrefix(s3.Endpoint, "http://"),
			"server.snapshot.s3.endpoint must be a URL such as https://s3.example.com, not %q", s3.Endpoint)
	}
}
