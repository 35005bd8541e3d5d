package config

import (
	"crypto/tls"
	"slices"
	"strings"

	"caravan/internal/base/suggest"
	"caravan/internal/spec/syntax"
)

// refusedSetting is a setting that asks for a protection which Caravan does not give in that way.
type refusedSetting struct {
	at      syntax.Pos
	message string
	// applies is asked once all files are read.
	applies func(*Agent) bool
}

func says(item *syntax.Item, value string) bool {
	if item == nil {
		return false
	}
	text, _ := syntax.Text(item.Value)
	return text == value
}

// namesRootlessSocket looks through a socket_path, or socket blocks, for a user's own Podman.
func namesRootlessSocket(item *syntax.Item) bool {
	if text, ok := syntax.Text(item.Value); ok {
		return strings.Contains(text, "/run/user/")
	}
	blocks, _ := item.Blocks()
	return slices.ContainsFunc(blocks, func(block *syntax.Item) bool { return slices.ContainsFunc(block.Body(), namesRootlessSocket) })
}

// refuseUnprotected notes the keys of Nomad's that must not be passed over, since they protect something.
func (l *loader) refuseUnprotected(item *syntax.Item, block any) {
	refuse := func(applies func(*Agent) bool, message string) {
		l.agent.refused = append(l.agent.refused, refusedSetting{item.Pos, message, applies})
	}
	onServer := func(c *Agent) bool { return c.Server.Enabled }
	onClient := func(c *Agent) bool { return c.Client.Enabled }
	_, inPodman := block.(*Podman)
	switch item.Key {
	case "root_key_rotation_threshold":
		refuse(onServer, `Caravan does not rotate its keys by itself: `+
			`remove root_key_rotation_threshold, and run "caravan operator root keyring rotate -now" on a timer`)
	case "delivery_guarantee":
		if says(item, "enforced") {
			refuse(func(c *Agent) bool { return c.Audit.Enabled },
				`a request succeeds even if the audit log cannot be written: set delivery_guarantee = "best-effort"`)
		}
	case "allow_unauthenticated":
		if says(item, "false") {
			refuse(onServer, "Caravan asks a job's submitter for no token of Consul or Vault: "+
				"remove allow_unauthenticated, and have tasks log in by their identities")
		}
	case "bind_wildcard_default_host_network":
		if says(item, "false") {
			refuse(onClient, "a mapped port with no host_network answers on every address: "+
				"remove bind_wildcard_default_host_network, and give such ports a host_network")
		}
	case "socket", "socket_path":
		if inPodman && namesRootlessSocket(item) {
			refuse(onClient, "podman tasks run on the built-in runtime, and not under a rootless Podman: remove "+item.Key+
				", and give each task a user")
		}
	}
}

func (c *Agent) validateProtections(f *faults) {
	for _, d := range c.refused {
		f.unless(!d.applies(c), "%s: %s", d.at, d.message)
	}
	var known []string
	for _, suite := range tls.CipherSuites() {
		known = append(known, suite.Name)
	}
	for _, name := range splitList(c.TLS.CipherSuites) {
		f.unless(suiteNamed(name) != nil, "tls.tls_cipher_suites: there is no suite %q%s", name, suggest.Hint(name, known))
	}
}

// suiteNamed also takes the older names of the ChaCha20 suites, which lack their hash.
func suiteNamed(name string) *tls.CipherSuite {
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		if suite.Name == name || strings.HasSuffix(name, "_POLY1305") && suite.Name == name+"_SHA256" {
			return suite
		}
	}
	return nil
}

// Suites returns the cipher suites that TLS 1.2 may use, or nil for Go's own choice.
func (t TLS) Suites() (ids []uint16) {
	for _, name := range splitList(t.CipherSuites) {
		if suite := suiteNamed(name); suite != nil {
			ids = append(ids, suite.ID)
		}
	}
	return ids
}
