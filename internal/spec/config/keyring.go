package config

import (
	"cmp"
	"os"
	"strconv"

	"caravan/internal/spec/syntax"
)

// The kinds of keyring block.
const (
	KeyringPlain   = "aead"
	KeyringTransit = "transit"
)

// Keyring says what wraps the cluster key on a server's disk. Only its Kind, Name and Active concern KeyringPlain.
type Keyring struct {
	Kind   string `hcl:",label"`
	Name   string `hcl:"name"`   // finished: the kind, if it has none
	Active *bool  `hcl:"active"` // finished: set

	Address        string `hcl:"address"`
	Token          string `hcl:"token"`
	Namespace      string `hcl:"namespace"`
	MountPath      string `hcl:"mount_path"`
	KeyName        string `hcl:"key_name"`
	DisableRenewal bool   `hcl:"disable_renewal"`
	TLSCACert      string `hcl:"tls_ca_cert"`
	TLSClientCert  string `hcl:"tls_client_cert"`
	TLSClientKey   string `hcl:"tls_client_key"`
	TLSServerName  string `hcl:"tls_server_name"`
	TLSSkipVerify  bool   `hcl:"tls_skip_verify"`
}

// Vault returns the settings by which a transit keyring's Vault is reached.
func (k *Keyring) Vault() Vault {
	return Vault{
		Address: k.Address, Namespace: k.Namespace, CAFile: k.TLSCACert, CertFile: k.TLSClientCert, KeyFile: k.TLSClientKey,
		TLSServerName: k.TLSServerName, TLSSkipVerify: k.TLSSkipVerify,
	}
}

func (l *loader) keyrings(item *syntax.Item) {
	blocks, ok := item.Labelled()
	for _, block := range blocks {
		ok = len(block.Labels) == 1
		if !ok {
			break
		}
		keyring := &Keyring{Kind: block.Labels[0]}
		l.agent.Keyrings = append(l.agent.Keyrings, keyring)
		if keyring.Kind == KeyringPlain || keyring.Kind == KeyringTransit { // any other is refused, on a server
			l.decoder.Decode(block.Body(), keyring)
		}
	}
	if !ok {
		l.decoder.Problems.Add(item.Pos, `a keyring block needs one label, as in keyring "transit" { ... }`)
	}
}

// finishKeyrings takes what a block leaves out from the environment, and then from the vault block.
func (c *Agent) finishKeyrings() {
	for _, k := range c.Keyrings {
		k.Name = cmp.Or(k.Name, k.Kind)
		k.Active = cmp.Or(k.Active, new(len(c.Keyrings) == 1))
		k.Address = cmp.Or(k.Address, os.Getenv("VAULT_ADDR"), c.Vault.Address)
		k.Token = cmp.Or(k.Token, os.Getenv("VAULT_TOKEN"), c.Vault.Token)
		k.Namespace = cmp.Or(k.Namespace, os.Getenv("VAULT_NAMESPACE"), c.Vault.Namespace)
		k.TLSCACert = cmp.Or(k.TLSCACert, os.Getenv("VAULT_CACERT"), c.Vault.CAFile)
		k.TLSClientCert = cmp.Or(k.TLSClientCert, os.Getenv("VAULT_CLIENT_CERT"), c.Vault.CertFile)
		k.TLSClientKey = cmp.Or(k.TLSClientKey, os.Getenv("VAULT_CLIENT_KEY"), c.Vault.KeyFile)
		k.TLSServerName = cmp.Or(k.TLSServerName, os.Getenv("VAULT_TLS_SERVER_NAME"), c.Vault.TLSServerName)
		skip, _ := strconv.ParseBool(os.Getenv("VAULT_SKIP_VERIFY")) // anything else is false
		k.TLSSkipVerify = k.TLSSkipVerify || skip
	}
}

func (c *Agent) validateKeyrings(f *faults) {
	names, active := map[string]bool{}, map[string]bool{}
	for _, k := range c.Keyrings {
		f.unless(k.Kind == KeyringPlain || k.Kind == KeyringTransit, `keyring %q cannot wrap Caravan's cluster key: `+
			`use keyring "transit", or remove the block and keep the key apart with server.key_file`, k.Kind)
		f.unless(!names[k.Name], "two keyring blocks have the name %q: give each its own", k.Name)
		names[k.Name], active[k.Kind] = true, active[k.Kind] || *k.Active
		if k.Kind == KeyringTransit {
			f.unless(k.Address != "" && k.Token != "" && k.MountPath != "" && k.KeyName != "",
				`keyring "transit" needs mount_path, key_name, address (or VAULT_ADDR) and token (or VAULT_TOKEN)`)
			f.unless(c.Server.KeyFile == "", `keyring "transit" and server.key_file both say where the cluster key is: keep one`)
		}
	}
	f.unless(len(c.Keyrings) == 0 || active[KeyringPlain] != active[KeyringTransit],
		`set active = true in the keyring blocks of one kind: "transit" to wrap the cluster key, or "aead" to keep it on disk as it is`)
}
