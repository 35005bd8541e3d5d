package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"caravan/internal/base/disk"
	"caravan/internal/link"
	"caravan/internal/link/pki"
	"caravan/internal/server/cluster"
	"caravan/internal/spec/config"
)

// The files of an agent whose certificates Caravan manages, in the data folder.
const (
	caFile = "tls/ca.pem"
	// agentFile holds the certificate and its key together, so that a renewal replaces both or neither.
	agentFile = "tls/agent.pem"
	// caKeyFile exists only until the founding server has put the key into the log.
	caKeyFile = "tls/ca-key.pem"
)

// renewAfter leaves eleven months for an agent that is switched off.
const renewAfter = pki.AgentLifetime / 12

func (a *Agent) file(name string) string { return filepath.Join(a.config.DataDir, name) }

func (a *Agent) has(name string) bool {
	_, err := os.Stat(a.file(name))
	return err == nil
}

func (a *Agent) managesTLS() bool { return a.config.TLS.CertFile == a.file(agentFile) }

func (a *Agent) role() string {
	if a.config.Server.Enabled {
		return pki.RoleServer
	}
	return pki.RoleClient
}

// loadTLS reads the configured certificates, or gets those of a secure
// cluster. An agent that once had these stays secure, with no flag.
func (a *Agent) loadTLS(ctx context.Context) (err error) {
	conf, asked := a.config, a.config.Secure || a.config.JoinToken != ""
	switch {
	case asked && conf.TLS.CertFile != "":
		return errors.New("-secure and -join-token make their own certificates: leave out the flag, or tls.cert_file")
	case conf.TLS.CertFile != "" || a.has(agentFile):
	case conf.JoinToken != "":
		err = a.redeemJoinToken(ctx)
	case conf.Secure:
		err = a.makeCA()
	}
	if err != nil {
		return err
	}
	if conf.TLS.CertFile == "" && a.has(agentFile) {
		conf.TLS.HTTP, conf.TLS.RPC, conf.TLS.VerifyServerHostname, conf.ACL.Enabled, conf.Secure = true, true, true, true, true
		conf.TLS.CAFile, conf.TLS.CertFile, conf.TLS.KeyFile = a.file(caFile), a.file(agentFile), a.file(agentFile)
		conf.AuditSecurely()
		conf.Server.BootstrapExpect = 0
		if a.has(caKeyFile) {
			conf.Server.BootstrapExpect = 1
		}
	}
	if conf.TLS.HTTP || conf.TLS.RPC {
		a.tls, err = pki.Load(conf.TLS, conf.Region)
	}
	if err != nil && a.managesTLS() {
		return fmt.Errorf("%s or %s is damaged: put them back from a backup, or move their folder away and start with "+
			"a new -join-token (see docs/recovery.md). The cause: %w", a.file(agentFile), a.file(caFile), cmp.Or(errors.Unwrap(err), err))
	}
	return err
}

func (a *Agent) certificateRequest() (pki.Request, []byte, error) {
	var addresses []string
	for _, address := range append([]string{a.config.Advertise.HTTP, a.config.Advertise.RPC}, a.config.Listen.HTTP...) {
		if host, _, _ := net.SplitHostPort(address); !net.ParseIP(host).IsUnspecified() {
			addresses = append(addresses, host)
		}
	}
	request, keyPEM, err := pki.NewRequest(addresses)
	request.DNSNames = a.config.TLS.DNSNames
	return request, keyPEM, err
}

func (a *Agent) keepGrant(grant pki.Grant, keyPEM []byte) error {
	if grant.Region != a.config.Region {
		return fmt.Errorf("the cluster's region is %q, and this agent's is %q: pass -region %s", grant.Region, a.config.Region, grant.Region)
	}
	if err := disk.WriteFile(a.file(caFile), grant.CAPEM); err != nil {
		return err
	}
	return disk.WriteFile(a.file(agentFile), slices.Concat(grant.CertificatePEM, keyPEM))
}

func (a *Agent) makeCA() error {
	switch {
	case !a.config.Server.Enabled:
		return errors.New("-secure starts a cluster's first server; a client joins it with -servers ADDRESS -join-token TOKEN")
	case a.config.Server.BootstrapExpect > 1:
		return errors.New("-secure starts a cluster of one server, so leave bootstrap_expect out; the others join it with -join-token")
	}
	ca, err := pki.NewCA(pki.CAOptions{Lifetime: 30 * pki.AgentLifetime})
	if err != nil {
		return err
	}
	return a.takeCA(ca)
}

// takeCA makes this server the founder of a cluster or a region, with a certificate from its CA.
func (a *Agent) takeCA(ca *pki.Pair) error {
	request, keyPEM, err := a.certificateRequest()
	if err != nil {
		return err
	}
	grant, err := ca.Certify(pki.RoleServer, a.config.Region, request, time.Now())
	if err != nil {
		return err
	}
	if err := disk.WriteFile(a.file(caKeyFile), ca.KeyPEM); err != nil {
		return err
	}
	return a.keepGrant(grant, keyPEM)
}

func (a *Agent) redeemJoinToken(ctx context.Context) error {
	token, err := pki.ParseJoinToken(a.config.JoinToken)
	if err != nil {
		return err
	}
	if len(a.serversToJoin()) == 0 {
		return errors.New("-join-token needs the address of a server: add -servers HOST:4647")
	}
	for pause := 200 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		err := a.redeemOnce(ctx, token)
		if err == nil {
			return nil
		}
		if _, refused := errors.AsType[*link.Refusal](err); refused {
			return fmt.Errorf("cannot join: %w", err)
		}
		a.logger.Warn("cannot join yet; still trying", "error", err)
		if !sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

func (a *Agent) serversToJoin() []string {
	names := slices.Concat(a.config.Client.Servers, a.config.Server.ServerJoin.RetryJoin, a.config.Server.ServerJoin.StartJoin)
	if a.link != nil {
		names = append(names, a.link.Status().Servers...)
	}
	return names
}

// redeemOnce asks each server for a certificate. An error that trying again cannot mend is a *link.Refusal.
func (a *Agent) redeemOnce(ctx context.Context, token pki.JoinToken) error {
	as := pki.Applicant{Role: a.role()}
	request, keyPEM, err := a.certificateRequest()
	if token.Role == pki.RoleRegion && as.Role == pki.RoleServer {
		as.Role, as.Region = pki.RoleRegion, a.config.Region
	}
	if err == nil && as.Role == pki.RoleClient {
		as.NodePool = cmp.Or(a.config.Client.NodePool, "default")
		as.NodeID, err = nodeIDIn(a.nodeFolder())
	}
	if err != nil {
		return &link.Refusal{Reason: err.Error()}
	}
	addresses, err := cluster.Resolve(ctx, a.find(ctx, a.serversToJoin(), 30*time.Second), config.Default().Ports.RPC)
	var refusal error
	for _, addr := range addresses {
		var grant pki.Grant
		grant, err = token.Redeem(ctx, addr, as, request)
		if _, refused := errors.AsType[*link.Refusal](err); refused {
			refusal = cmp.Or(refusal, err) // the next server may be of the token's own region
			continue
		} else if err != nil {
			continue
		}
		if as.Role == pki.RoleRegion {
			err = a.takeCA(&pki.Pair{CertificatePEM: grant.CAPEM, KeyPEM: keyPEM})
		} else {
			err = a.keepGrant(grant, keyPEM)
		}
		if err != nil {
			return &link.Refusal{Reason: err.Error()}
		}
		return nil
	}
	return cmp.Or(refusal, err, errors.New("no server is known"))
}

// keepSecure finishes the founding of a secure cluster, and then renews the agent's certificate.
func (a *Agent) keepSecure() {
	for a.has(caKeyFile) && a.server != nil {
		if err := a.found(); err != nil && a.ctx.Err() == nil {
			a.logger.Error("cannot finish securing the cluster; still trying", "error", err)
		}
		if !a.pause(100 * time.Millisecond) {
			return
		}
	}
	for exchangeAfter := time.Second; ; exchangeAfter = min(2*exchangeAfter, 5*time.Minute) {
		pause := time.Hour
		advertised, _, _ := net.SplitHostPort(a.config.Advertise.HTTP)
		moved := net.ParseIP(advertised) != nil && a.tls.Leaf().VerifyHostname(advertised) != nil
		if moved || !a.hasDNSNames() || time.Until(a.tls.Leaf().NotAfter) < pki.AgentLifetime-renewAfter {
			if err := a.renew(false); err == nil {
				a.logger.Info("renewed this agent's certificate", "until", a.tls.Leaf().NotAfter)
				if !a.hasDNSNames() {
					a.logger.Warn("the certificate lacks some of tls.dns_names: the servers' server.node_dns_names must allow them")
				}
			} else if a.ctx.Err() == nil {
				pause = 10 * time.Second
				a.logger.Warn("cannot renew this agent's certificate; still trying", "expires", a.tls.Leaf().NotAfter, "error", err)
			}
		} else if a.server == nil && pki.ClaimsOf(a.tls.Leaf()).NodeID == "" {
			// The servers name the node once they all run format 2. Until then, the old certificate serves.
			pause = exchangeAfter
			if a.renew(true) == nil {
				a.logger.Info("exchanged this node's certificate for one that names it")
			}
		}
		if !a.pause(pause) {
			return
		}
	}
}

// hasDNSNames reports whether the agent's certificate has just those of tls.dns_names, besides the names that each has.
func (a *Agent) hasDNSNames() bool {
	extra := func(names []string) []string {
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "localhost" || !config.IsDNSName(name) })
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	return slices.Equal(extra(a.tls.Leaf().DNSNames), extra(a.config.TLS.DNSNames))
}

// renew replaces the agent's certificate: with onlyIfNamed, only by one that names its node.
func (a *Agent) renew(onlyIfNamed bool) error {
	a.certifying.Lock()
	defer a.certifying.Unlock()
	request, keyPEM, err := a.certificateRequest()
	if err != nil {
		return err
	}
	var grant pki.Grant
	if a.server == nil {
		_, err = a.link.AsNode().Do(a.ctx, http.MethodPost, "/v1/internal/certificate", request, &grant)
	} else {
		err = a.server.Sync(a.ctx)
		if err == nil {
			grant, err = a.server.Certify(pki.RoleServer, request)
		}
	}
	if err != nil {
		return err
	}
	certificate, err := pki.ParseCertificate(grant.CertificatePEM)
	if err != nil {
		return err
	}
	if onlyIfNamed && pki.ClaimsOf(certificate).NodeID == "" {
		return errors.New("the servers name no nodes yet")
	}
	if err := a.keepGrant(grant, keyPEM); err != nil {
		return err
	}
	return a.tls.Reload(a.config.TLS)
}
