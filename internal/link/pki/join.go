package pki

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/textfile"
	"caravan/internal/link"
	"caravan/internal/spec/config"
)

// AgentLifetime is how long the certificate of an agent that joined by token lasts.
const AgentLifetime = 365 * 24 * time.Hour

const tokenPrefix = "caravan1"

// JoinToken lets an agent get a certificate, from the one CA that it pins.
type JoinToken struct{ Role, ID, Secret, Pin string }

func (t JoinToken) String() string {
	return strings.Join([]string{tokenPrefix, t.Role, t.ID, t.Secret, t.Pin}, ".")
}

// ParseJoinToken reads what String wrote.
func ParseJoinToken(text string) (JoinToken, error) {
	parts := strings.Split(textfile.Token(text), ".")
	if len(parts) != 5 || parts[0] != tokenPrefix || len(parts[4]) != len(Pin(&x509.Certificate{})) {
		return JoinToken{}, errors.New("the join token is malformed or cut short: copy all of it, from `caravan join-token create`")
	}
	return JoinToken{parts[1], parts[2], parts[3], parts[4]}, nil
}

// Pin names a CA in a join token.
func Pin(ca *x509.Certificate) string {
	sum := sha256.Sum256(ca.Raw)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// Request asks for a certificate. The private key stays with the agent.
type Request struct {
	PublicKey []byte
	// Addresses are those that the agent's HTTP port is reached at.
	Addresses []string

	// DNSNames are those that it would like to have. A node gets only those that the server allows.
	DNSNames []string `json:",omitempty" cbor:",omitempty"`
	// node is set by the server, and never read from an agent.
	node *NodeClaims
}

// Within returns the request without the DNS names that no pattern allows. "*.example.com" allows all below that domain.
func (r Request) Within(patterns []string) Request {
	r.DNSNames = slices.DeleteFunc(slices.Clone(r.DNSNames), func(name string) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			domain, isWild := strings.CutPrefix(strings.ToLower(pattern), "*")
			return strings.EqualFold(name, pattern) || isWild && strings.HasSuffix(strings.ToLower(name), domain)
		})
	})
	return r
}

// For returns the request for a certificate with those claims.
func (r Request) For(node *NodeClaims) Request {
	r.node = node
	return r
}

// Grant answers a Request.
type Grant struct {
	// CertificatePEM ends with the CA, which a joining agent checks against its pin.
	CertificatePEM, CAPEM []byte
	Region                string
}

// Join is the first frame of a connection for joining, and JoinAnswer the last.
type Join struct {
	TokenID, Secret string
	Applicant
	Request
}

// Applicant is what an agent wants to join as. A server names no node, and only the founder of a region names that.
type Applicant struct{ Role, NodeID, NodePool, Region string }

// JoinAnswer is a Grant, or why there is none.
type JoinAnswer struct {
	Grant
	Error    string
	TryAgain bool
}

// NewRequest makes a key, and a request to have it signed.
func NewRequest(addresses []string) (request Request, keyPEM []byte, err error) {
	key, keyPEM, err := NewKey()
	if err != nil {
		return request, nil, err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	return Request{PublicKey: public, Addresses: addresses}, keyPEM, err
}

// Certify signs a request with the pair as the CA. It takes no name under .nomad
// from the request, so that no agent can give itself another role's name.
func (ca *Pair) Certify(role, region string, request Request, now time.Time) (Grant, error) {
	public, err := x509.ParsePKIXPublicKey(request.PublicKey)
	if err != nil {
		return Grant{}, fmt.Errorf("read the public key: %w", err)
	}
	names := []string{Name(role, region), "localhost", "127.0.0.1", "::1"}
	for _, address := range request.Addresses[:min(len(request.Addresses), 32)] {
		if net.ParseIP(address) != nil && !slices.Contains(names, address) {
			names = append(names, address)
		}
	}
	for _, name := range request.DNSNames[:min(len(request.DNSNames), config.MostDNSNames)] {
		if config.IsDNSName(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	certificate, err := ca.signLeaf(Leaf{Names: names, Lifetime: AgentLifetime, Node: request.node}, public, now)
	return Grant{append(certificate, ca.CertificatePEM...), ca.CertificatePEM, region}, err
}

// Redeem trades the token for a certificate at a server's RPC address. An
// error that trying again cannot mend is a *link.Refusal.
func (t JoinToken) Redeem(ctx context.Context, addr string, as Applicant, request Request) (Grant, error) {
	dialer := link.Dialer{TLS: &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, VerifyConnection: t.verify}}
	conn, _, err := dialer.Dial(ctx, addr, link.Hello{Purpose: link.ForJoin})
	if err != nil {
		return Grant{}, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	var answer JoinAnswer
	err = link.WriteFrame(conn, Join{t.ID, t.Secret, as, request})
	if err == nil {
		err = link.ReadFrame(conn, 64<<10, &answer)
	}
	if err == nil && answer.TryAgain {
		err = errors.New(answer.Error)
	} else if err == nil && answer.Error != "" {
		err = &link.Refusal{Reason: answer.Error}
	}
	return answer.Grant, err
}

// verify sends the secret only to a server, and not a node, of the pinned CA.
func (t JoinToken) verify(state tls.ConnectionState) error {
	chain := state.PeerCertificates
	roots, vouchers := x509.NewCertPool(), x509.NewCertPool()
	for _, certificate := range chain {
		if Pin(certificate) == t.Pin {
			roots.AddCert(certificate)
		} else {
			vouchers.AddCert(certificate) // after a restore, the pinned CA may vouch for the one that signs
		}
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: vouchers}); err != nil {
		return &link.Refusal{
			Reason: fmt.Sprintf("the server's certificate is from the CA %q, and the join token pins another (%s): is it for this cluster? (%v)",
				chain[0].Issuer.CommonName, t.Pin, err),
		}
	}
	if !strings.HasPrefix(chain[0].Subject.CommonName, RoleServer+".") {
		return &link.Refusal{Reason: fmt.Sprintf("the certificate is for %s, and a server's was expected", chain[0].Subject.CommonName)}
	}
	return nil
}
