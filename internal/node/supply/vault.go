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

	"caravan/internal/external"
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

// issued makes the answer for a new secret, due again before it ends, or after the interval if it has no end.
func issued(v *vaultAnswer, interval time.Duration) (*answer, error) {
	body, err := json.Marshal(v)
	a := &answer{Body: body, Next: after(interval, 1)}
	length, renewable := v.lease()
	number := func(name string) int64 { n, _ := v.data()[name].(json.Number); value, _ := n.Int64(); return value }
	switch {
	case v.LeaseID == "" && v.data()["certificate"] != nil && number("expiration") > 0:
		length = time.Until(time.Unix(number("expiration"), 0))
	case v.LeaseID == "" && v.data()["last_vault_rotation"] != nil: // a static role, which Vault rotates by itself
		a.Expiry = time.Now().Add(time.Duration(number("ttl")+1) * time.Second)
		a.Next = a.Expiry
		return a, err
	case v.LeaseID == "" && v.Auth == nil: // the lease of a key-value secret only says how often to look
		if length > 0 {
			a.Next = after(min(length, interval), 0.85)
		}
		return a, err
	case length == 0:
		a.Next = time.Now().AddDate(100, 0, 0)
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
	if status := external.Status(err); err != nil && (status/100 != 4 || status == http.StatusTooManyRequests) {
		return nil, err // Vault is away, and the lease may still be good when it returns
	}
	length, _ := now.lease()
	if err != nil || length < min(last.Issued/5, time.Hour) || length == 0 {
		return nil, nil
	}
	return &answer{Body: last.Body, Issued: last.Issued, Expiry: time.Now().Add(length), Next: after(length, 0.4)}, nil
}

// kvPath returns the path at which a key-value store of version 2 keeps a secret's data or metadata.
func kvPath(ctx context.Context, client *external.Client, path, section string) (full string, isKV bool, err error) {
	var mount struct {
		Data struct {
			Path, Type string
			Options    struct{ Version string }
		}
	}
	if _, err := client.Do(ctx, http.MethodGet, "/v1/sys/internal/ui/mounts/"+path, nil, nil, &mount); external.Status(err)/100 == 4 {
		return path, false, nil // the read itself will say what is wrong
	} else if err != nil {
		return "", false, err
	}
	rest, below := strings.CutPrefix(path+"/", mount.Data.Path)
	if first, _, _ := strings.Cut(rest, "/"); below && mount.Data.Options.Version == "2" && !slices.Contains([]string{"data", "metadata", "subkeys"}, first) {
		path = strings.TrimSuffix(mount.Data.Path+section+"/"+rest, "/")
	}
	return path, mount.Data.Type == "kv" || mount.Data.Type == "generic", nil
}

// vaultQuery reads a path of a real Vault, or with fields, writes to it.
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
		section := map[bool]string{true: "metadata", false: "data"}[params.Has("list")]
		full, isKV, err := kvPath(ctx, client, path, section)
		var v vaultAnswer
		if err == nil && fields == nil {
			_, err = client.Do(ctx, http.MethodGet, "/v1/"+full, params, nil, &v)
		} else if err == nil {
			_, err = client.Do(ctx, http.MethodPut, "/v1/"+full, params, fields, &v)
		}
		switch {
		case external.Status(err) == http.StatusNotFound && fields == nil:
			return &answer{Next: after(2*time.Second, 1)}, nil
		case err != nil:
			return nil, err
		case isKV:
			return issued(&v, kvInterval)
		}
		return issued(&v, otherInterval)
	}
	return query{
		key: fmt.Sprintf("vault %s %q %q %s", p.vaultKey, path, options, digestOf(fmt.Appendf(nil, "%q", fields))), label: label,
		retry: p.node.config.Client.Template.VaultRetry, fetch: fetch, kept: true, polled: fields == nil,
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
	if r.secret = true; r.node.vault == nil && len(args) > 1 {
		return nil, errNeedsVault(args[0])
	} else if r.node.vault == nil {
		return r.standInSecret(vaultPath(args[0]), nested)
	}
	v, err := r.readVault("secret", args)
	if v == nil {
		return nil, err
	}
	secret := &dep.Secret{LeaseID: v.LeaseID, LeaseDuration: v.LeaseDuration, Renewable: v.Renewable, Data: v.data()}
	if v.Auth != nil {
		auth := dep.SecretAuth(*v.Auth)
		secret.Auth = &auth
	}
	return secret, nil
}

func (r *reading) vaultList(path string) ([]string, error) {
	switch {
	case r.node.vault == nil:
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
	if r.secret = true; r.node.vault == nil {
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
