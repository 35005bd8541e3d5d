package login

import (
	"bytes"
	"cmp"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"

	"caravan/internal/base/textfile"
	"caravan/internal/model"
	"caravan/internal/spec/syntax"
)

const assertionLasts = 5 * time.Minute

// Headers are those of a JWT.
type Headers = map[jose.HeaderKey]any

// Signer signs with the key that the cluster publishes at /.well-known/jwks.json.
type Signer func(claims any, headers Headers) (string, error)

// assertion is how the servers prove themselves to a provider by a JWT, as in RFC 7523.
type assertion struct {
	Audience                []string
	KeySource, KeyAlgorithm string
	PrivateKey              *assertionKey
	ExtraHeaders            map[string]string

	// key is nil for the cluster's own.
	key     any
	headers Headers
}

type assertionKey struct{ PemKey, PemKeyFile, KeyIDHeader, KeyID, PemCert, PemCertFile string }

// assertionOf reads and checks a method's assertion, with the files that it names. It returns nil if there is none.
func assertionOf(config *model.ACLAuthMethodConfig) (a *assertion, err error) {
	if len(config.OIDCClientAssertion) == 0 {
		return nil, nil
	}
	data, err := json.Marshal(config.OIDCClientAssertion)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&a); err != nil {
		return nil, err
	}
	a.headers = Headers{}
	for name, value := range a.ExtraHeaders {
		if slices.Contains([]string{"alg", "kid", "typ", "x5t", "x5t#S256"}, name) {
			return nil, fmt.Errorf("ExtraHeaders cannot set %q, which follows from the key", name)
		}
		a.headers[jose.HeaderKey(name)] = value
	}
	if (a.PrivateKey != nil) != (a.KeySource == "private_key") {
		return nil, errors.New(`PrivateKey and the KeySource "private_key" go together: give both or neither`)
	}
	return a, a.chooseKey(config.OIDCClientSecret)
}

func (a *assertion) chooseKey(secret string) error {
	algorithms := map[string][]string{
		"nomad": {"RS256"}, "private_key": {"RS256", "RS384", "RS512"}, "client_secret": {"HS256", "HS384", "HS512"},
	}[a.KeySource]
	if algorithms == nil {
		return fmt.Errorf("KeySource must be nomad, private_key or client_secret, not %.40q", a.KeySource)
	}
	a.KeyAlgorithm = cmp.Or(a.KeyAlgorithm, algorithms[0])
	if !slices.Contains(algorithms, a.KeyAlgorithm) {
		return fmt.Errorf("with the KeySource %s, KeyAlgorithm must be %s", a.KeySource, strings.Join(algorithms, " or "))
	}
	switch a.KeySource {
	case "client_secret":
		a.key = []byte(secret)
		if least := map[string]int{"HS256": 32, "HS384": 48, "HS512": 64}[a.KeyAlgorithm]; len(secret) < least {
			return fmt.Errorf("%s needs an OIDCClientSecret of at least %d bytes", a.KeyAlgorithm, least)
		}
	case "private_key":
		return cmp.Or(a.readKey(), a.nameKey())
	}
	return nil
}

// pemOf returns the first block of a text, or of a file. Exactly one must be given.
func pemOf(field, text, file string) ([]byte, error) {
	if (text == "") == (file == "") {
		return nil, fmt.Errorf("give either %s or %[1]sFile", field)
	}
	if file != "" {
		data, err := syntax.ReadFile(file)
		if err == nil {
			data, err = textfile.Decode(data)
		}
		if err != nil || !filepath.IsAbs(file) {
			return nil, fmt.Errorf("%sFile must be the absolute path of a file that every server can read, and %q is not", field, file)
		}
		text = string(data)
	}
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, fmt.Errorf("%s is not in PEM", field)
	}
	return block.Bytes, nil
}

func (a *assertion) readKey() error {
	der, err := pemOf("PemKey", a.PrivateKey.PemKey, a.PrivateKey.PemKeyFile)
	if err != nil {
		return err
	}
	a.key, err = x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		a.key, err = x509.ParsePKCS1PrivateKey(der)
	}
	if _, isRSA := a.key.(*rsa.PrivateKey); err != nil || !isRSA {
		return errors.New("PemKey must be an RSA private key with no password")
	}
	return nil
}

// nameKey sets the header by which the provider finds the public key.
func (a *assertion) nameKey() error {
	k := a.PrivateKey
	if (k.KeyID == "") == (k.PemCert+k.PemCertFile == "") {
		return errors.New("give either KeyID, or a certificate in PemCert or PemCertFile")
	}
	if k.KeyID != "" {
		a.headers["kid"] = k.KeyID
		if cmp.Or(k.KeyIDHeader, "kid") != "kid" {
			return errors.New(`with a KeyID, KeyIDHeader must be "kid"`)
		}
		return nil
	}
	der, err := pemOf("PemCert", k.PemCert, k.PemCertFile)
	if err != nil {
		return err
	}
	if _, err := x509.ParseCertificate(der); err != nil {
		return fmt.Errorf("PemCert: %w", err)
	}
	short, long := sha1.Sum(der), sha256.Sum256(der)
	header := cmp.Or(k.KeyIDHeader, "x5t#S256")
	thumbprint := map[string][]byte{"x5t": short[:], "x5t#S256": long[:]}[header]
	if thumbprint == nil {
		return errors.New(`with a certificate, KeyIDHeader must be "x5t#S256" or "x5t"`)
	}
	a.headers[jose.HeaderKey(header)] = base64.RawURLEncoding.EncodeToString(thumbprint)
	return nil
}

func (a *assertion) sign(claims jwt.Claims, own Signer) (string, error) {
	if a.key == nil {
		return own(claims, a.headers)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(a.KeyAlgorithm), Key: a.key},
		(&jose.SignerOptions{ExtraHeaders: a.headers}).WithType("JWT"))
	if err != nil {
		return "", err
	}
	return jwt.Signed(signer).Claims(claims).Serialize()
}

// assert returns what a method's assertion adds to the request for a token. The secret is then not sent.
func assert(client *oauth2.Config, config *model.ACLAuthMethodConfig, own Signer) ([]oauth2.AuthCodeOption, error) {
	a, err := assertionOf(config)
	if a == nil || err != nil {
		return nil, err
	}
	if len(a.Audience) == 0 {
		a.Audience = []string{config.OIDCDiscoveryURL}
	}
	now := time.Now()
	signed, err := a.sign(jwt.Claims{
		ID: model.NewID(), Issuer: config.OIDCClientID, Subject: config.OIDCClientID, Audience: a.Audience,
		IssuedAt: jwt.NewNumericDate(now), NotBefore: jwt.NewNumericDate(now.Add(-time.Second)),
		Expiry: jwt.NewNumericDate(now.Add(assertionLasts)),
	}, own)
	client.ClientSecret, client.Endpoint.AuthStyle = "", oauth2.AuthStyleInParams
	return []oauth2.AuthCodeOption{
		oauth2.SetAuthURLParam("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
		oauth2.SetAuthURLParam("client_assertion", signed),
	}, err
}
