package agent

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"caravan/internal/base/textfile"
	"caravan/internal/spec/syntax"
)

// introductionFile, in the node's state folder, is where Nomad looks for a token too.
const introductionFile = "intro_token.jwt"

// introduction is read at each try, so that a refused node needs only a new file.
func (a *Agent) introduction() string {
	text, _ := syntax.ReadFile(filepath.Join(a.nodeFolder(), introductionFile)) // most nodes have none
	clean, _ := syntax.Clean(introductionFile, text)
	given := cmp.Or(textfile.Token(a.config.Client.IntroToken), strings.TrimSpace(string(clean)))
	for word := range strings.FieldsSeq(given) { // Nomad's command prints a heading first
		if strings.Count(word, ".") == 2 {
			return word
		}
	}
	return given
}

// nodeIdentity is the servers' signed word on what this node is. It is fetched when first asked for.
type nodeIdentity struct {
	mu      sync.Mutex
	claims  map[string]any
	renewAt time.Time
}

// Identity implements httpapi.Agent.
func (a *Agent) Identity(ctx context.Context, renew bool) (map[string]any, error) {
	if renew && a.managesTLS() {
		if err := a.renew(false); err != nil {
			return nil, fmt.Errorf("renew the certificate: %w", err)
		}
	}
	id := &a.identity
	id.mu.Lock()
	defer id.mu.Unlock()
	if !renew && time.Now().Before(id.renewAt) {
		return id.claims, nil
	}
	var answer struct{ JWT string }
	if _, err := a.link.AsNode().Do(ctx, http.MethodPost, "/v1/internal/node-identity", nil, &answer); err != nil {
		return nil, err
	}
	token, err := jwt.ParseSigned(answer.JWT, []jose.SignatureAlgorithm{jose.RS256})
	if err != nil {
		return nil, err
	}
	var claims map[string]any
	var standard jwt.Claims
	if err := token.UnsafeClaimsWithoutVerification(&claims, &standard); err != nil { // it came over the link
		return nil, err
	}
	id.claims, id.renewAt = claims, time.Now().Add(standard.Expiry.Time().Sub(standard.IssuedAt.Time())*2/3)
	return claims, nil
}

// Metrics implements httpapi.Agent.
func (a *Agent) Metrics(emit func(name string, value float64, labels ...string)) {
	if a.tls == nil {
		return
	}
	emit("nomad.agent.tls.cert.expiration_seconds", time.Until(a.tls.Leaf().NotAfter).Seconds())
	if expires := a.tls.CAExpires(); !expires.IsZero() {
		emit("nomad.agent.tls.ca.expiration_seconds", time.Until(expires).Seconds())
	}
}
