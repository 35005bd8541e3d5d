package routes

import (
	"cmp"
	"fmt"
	"iter"
	"strings"
	"time"

	"caravan/internal/model/history"
	"caravan/internal/model/route"
	"caravan/internal/server/store"
)

// Expiring yields the certificates of routes that are running out, each with the namespace of a route.
func Expiring(r store.Reader, now time.Time) iter.Seq2[string, history.Trouble] {
	return func(yield func(string, history.Trouble) bool) {
		for c := range Certificates.All(r) {
			warning, cure := history.CertificateWarning, "Put a new one in its variable."
			if !strings.HasPrefix(c.Issuer, route.CertificateVariable) {
				// Its renewal was due with a third of its life left.
				warning, cure = min(warning, c.Until.Sub(c.From)/4), "It is not being renewed. To see why, run: caravan route list"
			}
			user := byHost.First(r, hostKey(c.Host))
			if c.Chain == nil || user == nil || c.Until.Sub(now) > warning {
				continue
			}
			name := cmp.Or(c.Host, "routes with no host name")
			trouble := history.Trouble{
				ID: "route " + c.Host, Kind: history.AlertCertificate, Name: name, Cure: cure,
				Message: fmt.Sprintf("the certificate of %s is valid only until %s", name, c.Until.UTC().Format(time.RFC3339)),
			}
			if !yield(user.Namespace, trouble) {
				return
			}
		}
	}
}
