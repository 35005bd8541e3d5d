package agent

import (
	"errors"
	"time"

	"caravan/internal/link"
	"caravan/internal/link/pki"
)

// rejoin trades the join token for a new certificate, once the node has no link
// with the one that it holds: after a purge, a revocation or a change of pool, or
// when the servers have another CA. The token that gave this node that certificate is not tried.
func (a *Agent) rejoin() {
	token, err := pki.ParseJoinToken(a.config.JoinToken)
	if err != nil {
		a.logger.Warn("the join token cannot be used, should this node's certificate be refused", "error", err)
		return
	}
	nodeID, _ := nodeIDIn(a.nodeFolder()) // the node has just read it
	claims := pki.ClaimsOf(a.tls.Leaf())
	if claims.TokenID == token.ID && (claims.NodeID == nodeID || claims.NodeID == "") {
		return
	}
	for a.pause(time.Second) {
		if !pki.IsRefusedCertificate(a.link.Status().Err) {
			continue
		}
		err := a.enrol(token)
		if err == nil {
			a.logger.Info("this node's certificate was refused, so it joined anew by its token")
			return
		}
		if _, refused := errors.AsType[*link.Refusal](err); refused {
			a.logger.Error("this node's certificate is refused, and so is its join token", "error", err)
			return
		}
	}
}

func (a *Agent) enrol(token pki.JoinToken) error {
	a.certifying.Lock()
	defer a.certifying.Unlock()
	if err := a.redeemOnce(a.ctx, token); err != nil {
		return err
	}
	return a.tls.Reload(a.config.TLS)
}
