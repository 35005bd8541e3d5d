//go:build linux

package supply

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	dep "github.com/hashicorp/consul-template/dependency"

	"caravan/internal/node/external"
	"caravan/internal/node/render"
)

const (
	vaultPatience = 30 * time.Second
	// Vault cannot be watched. Its key-value secrets are read again this often, and others with no lease less so.
	kvInterval, otherInterval = time.Minute, 5 * time.Minute
)

// vaultAnswer is a secret as Vault sends it, less what differs each time it is read.
type vaultAnswer struct {
	LeaseID       string          `json:"lease_id"`
	LeaseDuration int             `json:"lease_duration"`
	Renewable     bool            `json:"renewable"`
	Data          json.RawMessage `json:"data"`
	Warnings      []string        `json:"warnings,omitempty"`
	Auth          *struct {
		ClientToken   string            `json:"client_token"`
		Accessor      string            `json:"accessor"`
		Policies      []string          `json:"policies"`
		Metadata      map[string]string `json:"metadata"`
		LeaseDuration int               `json:"lease_duration"`
		Renewable     bool              `json:"renewable"`
	} `json:"auth"`
}

func (v *vaultAnswer) lease() (length time.Duration, renewable bool) {
	if v.Auth != nil {
		return time.Duration(v.Auth.LeaseDuration) * time.Second, v.Auth.Renewable
	}
	return time.Duration(v.LeaseDuration) * time.Second, v.Renewable && v.LeaseID != ""
}

func (v *vaultAnswer) data() (data map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(v.Data))
	decoder.UseNumber()
	_ = decoder.Decode(&data) // it may have none
	return data
}

// after returns a time at about that share of a span from now, so that replicas do not all ask at once.
func after(span time.Duration, share float64) time.Time {
	return time.Now().Add(max(time.Duration(float64(span)*share*(0.95+rand.Float64()/10)), 100*time.Millisecond))
}

// never is the time at which something that has no end is due.
func never() time.Time { return time.Now().AddDate(100, 0, 0) }

// stored makes the answer for a secret of a key-value store, whose lease only says how often to look.
func stored(v *vaultAnswer, interval time.Duration) (*answer, error) {
	body, err := json.Marshal(v)
	if length, _ := v.lease(); length > 0 && length < interval {
		return &answer{Body: body, Next: after(length, 0.85)}, err
	}
	return &answer{Body: body, Next: after(interval, 1)}, err
}

// issued makes the answer for a new secret, due again before it ends.
func issued(v *vaultAnswer) (*answer, error) {
	body, err := json.Marshal(v)
	a, data := &answer{Body: body}, v.data()
	seconds := func(name string) int64 {
		number, _ := data[name].(json.Number)
		value, _ := number.Int64()
		return value
	}
	length, renewable := v.lease()
	switch {
	case v.LeaseID != "" || v.Auth != nil:
	case data["certificate"] != nil && seconds("expiration") > 0:
		length = time.Until(time.Unix(seconds("expiration"), 0))
	case data["secret_id"] != nil: // of an AppRole
		length = time.Duration(seconds("secret_id_ttl")) * time.Second
	case data["ttl"] != nil && (data["rotation_period"] != nil ||
		data["last_vault_rotation"] != nil): // a static role, which Vault rotates by itself
		a.Expiry = time.Now().Add(time.Duration(seconds("ttl")+1) * time.Second)
		a.Next = a.Expiry
		return a, err
	default:
		return stored(v, otherInterval)
	}
	if length == 0 {
		a.Next = never()
		return a, err
	}
	a.Issued, a.Expiry, a.Next = length, time.Now().Add(length), after(length, 0.85)
	if renewable {
		a.Next = after(length, 0.4)
	}
	return a, err
}

// renewed extends the lease of the last answer. It returns nil if a new secret is needed.
func renewed(ctx context.Context, client *external.Client, last *answer) (*answer, error) {
	var was, now vaultAnswer
	if last == nil || last.Issued == 0 || last.expired() || json.Unmarshal(last.Body, &was) != nil {
		return nil, nil
	}
	var err error
	switch _, renewable := was.lease(); {
	case !renewable:
		return nil, nil
	case was.Auth != nil:
		_, err = client.WithToken(was.Auth.ClientToken).Do(ctx, http.MethodPut, "/v1/auth/token/renew-self", nil, struct{}{}, &now)
	default:
		_, err = client.Do(ctx, http.MethodPut, "/v1/sys/leases/renew", nil, map[string]string{"lease_id": was.LeaseID}, &now)
	}
	if err != nil && !external.Refused(err) {
		return nil, err // Vault is away, and the lease may still be good when it returns
	}
	length, _ := now.lease()
	if err != nil || length < min(last.Issued/5, time.Hour) || length == 0 {
		return nil, nil
	}
	return &answer{Body: last.Body, Issued: last.Issued, Expiry: time.Now().Add(length), Next: after(length, 0.4)}, nil
}

// mount is the secrets engine that a path leads to.
type mount struct {
	Path, Type string
	Options    struct{ Version string }
}

func findMount(ctx context.Context, client *external.Client, path string) (mount, error) {
	var found struct{ Data mount }
	_, err := client.Do(ctx, http.MethodGet, "/v1/sys/internal/ui/mounts/"+path, nil, nil, &found)
	if external.Refused(err) {
		return mount{}, nil // the request itself will say what is wrong
	}
	// Vault may put the client's namespace before the mount's path.
	for !strings.HasPrefix(path+"/", found.Data.Path) {
		_, found.Data.Path, _ = strings.Cut(found.Data.Path, "/")
	}
	return found.Data, err
}

func (m mount) isKV() bool { return m.Type == "kv" || m.Type == "generic" }

func (m mount) isVersioned() bool { return m.isKV() && m.Options.Version == "2" }

// locate returns where a key-value store of version 2 keeps what a path names, which may leave out the section.
func (m mount) locate(path string, list bool) string {
	if !m.isVersioned() {
		return path
	}
	rest := strings.TrimSuffix(strings.TrimPrefix(path+"/", m.Path), "/")
	first, _, hasMore := strings.Cut(rest, "/")
	switch {
	case list && first != "metadata":
		return strings.TrimSuffix(m.Path+"metadata/"+rest, "/")
	case list || hasMore && slices.Contains([]string{"data", "metadata", "subkeys"}, first):
		return path
	}
	return strings.TrimSuffix(m.Path+"data/"+rest, "/")
}

// askVault reads a path, or with fields, writes to it.
func askVault(ctx context.Context, client *external.Client, path string, params url.Values, fields map[string]string) (*answer, error) {
	m, err := findMount(ctx, client, path)
	if err != nil {
		return nil, err
	}
	path = m.locate(path, params.Has("list"))
	method, interval, body := http.MethodGet, kvInterval, any(nil)
	if fields != nil {
		method, interval, body = http.MethodPut, otherInterval, fields
		if m.isVersioned() && strings.HasPrefix(path, m.Path+"data/") {
			body = map[string]any{"data": fields}
		}
	}
	var v vaultAnswer
	_, err = client.Do(ctx, method, "/v1/"+path, params, body, &v)
	switch {
	case external.Status(err) == http.StatusNotFound && fields == nil:
		return &answer{Next: after(2*time.Second, 1)}, nil
	case err != nil:
		return nil, err
	case m.isKV():
		return stored(&v, interval)
	}
	return issued(&v)
}

// vaultQuery follows a path of a real Vault.
func (p *pass) vaultQuery(label, path string, fields map[string]string) query {
	client := p.vaultClient
	path, options, _ := strings.Cut(path, "?")
	params, _ := url.ParseQuery(options)
	fetch := func(ctx context.Context, last *answer) (*answer, error) {
		ctx, cancel := context.WithTimeout(ctx, vaultPatience)
		defer cancel()
		if next, err := renewed(ctx, client, last); next != nil || err != nil {
			return next, err
		}
		return askVault(ctx, client, path, params, fields)
	}
	return query{
		key: fmt.Sprintf("vault %s %q %q %s", p.vaultKey, path, options, digestOf(fmt.Appendf(nil, "%q", fields))), label: label,
		retry: p.node.config.Client.Template.VaultRetry, fetch: fetch, kept: true, polled: fields == nil, token: p.vaultSource,
	}
}

func errNoVaultBlock() error {
	return render.Refuse("the task reads from Vault, but has no token for it: add a vault {} block to the task")
}

// readVault takes the arguments of secret and pkiCert: a path, and NAME=VALUE pairs to write to it.
func (r *reading) readVault(function string, args []string) (*vaultAnswer, error) {
	if r.vaultClient == nil {
		return nil, errNoVaultBlock()
	}
	var fields map[string]string
	if len(args) > 1 {
		fields = map[string]string{}
	}
	for _, pair := range args[1:] {
		name, value, ok := strings.Cut(pair, "=")
		if !ok && pair != "" {
			return nil, render.Refuse("%s takes a path, and then pairs of the form NAME=VALUE", function)
		} else if ok {
			fields[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	var v vaultAnswer
	if !r.require(r.vaultQuery(labelOf(function, args[0]), vaultPath(args[0]), fields), &v) {
		return nil, nil
	}
	return &v, nil
}

func vaultPath(argument string) string { return strings.Trim(strings.TrimSpace(argument), "/") }

func (r *reading) vaultSecret(nested bool, args []string) (*dep.Secret, error) {
	if len(args) == 0 || vaultPath(args[0]) == "" {
		return nil, render.Refuse("secret needs a path")
	}
	r.secret = true
	if r.realVault() == nil && len(args) > 1 {
		return nil, errNeedsVault(args[0])
	} else if r.realVault() == nil {
		return r.standInSecret(vaultPath(args[0]), nested)
	}
	v, err := r.readVault("secret", args)
	if v == nil {
		return nil, err
	}
	secret := &dep.Secret{LeaseID: v.LeaseID, LeaseDuration: v.LeaseDuration, Renewable: v.Renewable, Data: v.data(), Warnings: v.Warnings}
	if v.Auth != nil {
		auth := dep.SecretAuth(*v.Auth)
		secret.Auth = &auth
	}
	return secret, nil
}

func (r *reading) vaultList(path string) ([]string, error) {
	switch {
	case r.realVault() == nil:
		return r.standInList(vaultPath(path)), nil
	case r.vaultClient == nil:
		return nil, errNoVaultBlock()
	}
	var found struct{ Data struct{ Keys []string } }
	r.read(r.vaultQuery(labelOf("secrets", path), vaultPath(path)+"?list=true", nil), &found)
	slices.Sort(found.Data.Keys)
	return found.Data.Keys, nil
}

func (r *reading) pkiCert(args ...string) (*render.Certificate, error) {
	if len(args) == 0 {
		return nil, render.Refuse("pkiCert needs a path")
	}
	r.secret = true
	if r.realVault() == nil {
		return nil, errNeedsVault(args[0])
	}
	v, err := r.readVault("pkiCert", append(slices.Clone(args), ""))
	if v == nil {
		return nil, err
	}
	var found struct {
		Certificate string   `json:"certificate"`
		Key         string   `json:"private_key"`
		CA          string   `json:"issuing_ca"`
		Chain       []string `json:"ca_chain"`
	}
	if json.Unmarshal(v.Data, &found) != nil || found.Certificate == "" {
		return nil, errors.New("no certificate is issued at that path")
	}
	ended := func(pem string) string {
		if pem == "" {
			return ""
		}
		return strings.TrimSpace(pem) + "\n"
	}
	c := &render.Certificate{PemEncoded: dep.PemEncoded{Cert: ended(found.Certificate), Key: ended(found.Key), CA: ended(found.CA)}}
	for _, pem := range found.Chain {
		c.CAChain = append(c.CAChain, ended(pem))
	}
	return c, nil
}
