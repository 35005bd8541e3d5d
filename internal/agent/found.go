package agent

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"caravan/internal/base/disk"
	"caravan/internal/link/pki"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

const (
	managementTokenFile = "management.token"
	environmentFile     = "cli.env"
	cliFile             = "tls/cli.pem"
	firstTokensLast     = 24 * time.Hour
)

func joinTokenFile(role string) string { return "join-" + role + ".token" }

// found gives a new secure cluster its CA and first tokens. Each secret is on
// disk before the cluster knows it, so a crash at any point loses none.
func (a *Agent) found() error {
	if err := a.server.Sync(a.ctx); err != nil {
		return err
	}
	authority := a.authorityOfCA()
	if cluster := store.Cluster.Get(a.server.Store.State()); cluster.AgentCA == nil {
		if err := a.writeFirstSecrets(cluster.ACLBootstrapIndex == 0 && authority == ""); err != nil {
			return err
		}
	}
	if err := disk.WriteFile(a.file(environmentFile), []byte(a.cliEnvironment())); err != nil {
		return err
	}
	if err := os.Remove(a.file(caKeyFile)); err != nil {
		return err
	}
	a.logger.Info("this cluster is secure: mutual TLS and ACLs are on")
	if authority == "" {
		a.logger.Info(fmt.Sprintf("to use it:       export NOMAD_ADDR=%s NOMAD_CACERT=%s NOMAD_TOKEN=$(cat %s)",
			a.URL(), a.file(caFile), a.file(managementTokenFile)))
		a.logger.Info("or in short:     . " + a.file(environmentFile))
	} else {
		a.logger.Info(fmt.Sprintf("to use it:       . %s, with a global token of region %s in NOMAD_TOKEN", a.file(environmentFile), authority))
	}
	regionFlag := ""
	if a.config.Region != config.Default().Region {
		regionFlag = " -region " + a.config.Region
	}
	if ca, err := os.ReadFile(a.file(caFile)); err == nil {
		a.logger.Info(fmt.Sprintf("on another machine, with a token at hand: caravan context add -address https://%s -ca %s -token - caravan",
			a.config.Advertise.HTTP, pki.Compact(ca)))
	}
	for _, role := range []string{pki.RoleClient, pki.RoleServer} {
		a.logger.Info(fmt.Sprintf("to add a %s: caravan agent -%s%s -data-dir DIR -servers %s -join-token TOKEN, with the token in %s",
			role, role, regionFlag, a.config.Advertise.RPC, a.file(joinTokenFile(role))))
	}
	a.logger.Info("those join tokens last a day; `caravan join-token create` makes more")
	return nil
}

// authorityOfCA names the region whose join token has founded this one, or is "".
func (a *Agent) authorityOfCA() string {
	text, _ := os.ReadFile(a.file(caFile)) // writeFirstSecrets reports a failure
	certificate, err := pki.ParseCertificate(text)
	if err != nil {
		return ""
	}
	delegated, _ := pki.RegionOf(certificate)
	return delegated.Authority
}

// cliEnvironment is a shell script that sets the command line up for this cluster. It holds no secret.
func (a *Agent) cliEnvironment() string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	script := fmt.Sprintf("export NOMAD_ADDR=%s\nexport NOMAD_CACERT=%s\n", quote(a.URL()), quote(a.file(caFile)))
	if a.has(managementTokenFile) {
		script += fmt.Sprintf("export NOMAD_TOKEN=\"$(cat %s)\"\n", quote(a.file(managementTokenFile)))
	}
	if a.has(cliFile) {
		script += fmt.Sprintf("export NOMAD_CLIENT_CERT=%[1]s\nexport NOMAD_CLIENT_KEY=%[1]s\n", quote(a.file(cliFile)))
	}
	return script
}

func (a *Agent) writeFirstSecrets(bootstrap bool) error {
	certificate, certificateErr := os.ReadFile(a.file(caFile))
	key, keyErr := os.ReadFile(a.file(caKeyFile))
	if err := errors.Join(certificateErr, keyErr); err != nil {
		return err
	}
	ca, files := &pki.Pair{CertificatePEM: certificate, KeyPEM: key}, map[string]string{}
	var joins []*model.JoinToken
	for _, role := range []string{pki.RoleClient, pki.RoleServer} {
		token, text, err := server.NewJoinToken(certificate, role, "made with the cluster", firstTokensLast)
		if err != nil {
			return err
		}
		joins, files[joinTokenFile(role)] = append(joins, token), text+"\n"
	}
	management := model.BootstrapToken(model.NewID(), time.Now())
	if bootstrap {
		files[managementTokenFile] = management.SecretID + "\n"
	}
	if a.config.TLS.VerifyHTTPSClient {
		cli, err := ca.Issue(pki.Leaf{
			Names: []string{pki.Name(pki.RoleCLI, a.config.Region)}, Lifetime: 5 * pki.AgentLifetime, ClientOnly: true,
		})
		if err != nil {
			return err
		}
		files[cliFile] = string(cli.CertificatePEM) + string(cli.KeyPEM)
	}
	for name, text := range files {
		if err := disk.WriteFile(a.file(name), []byte(text)); err != nil {
			return err
		}
	}
	_, err := a.server.Write(a.ctx, func(tx *store.Txn) error {
		for _, token := range joins {
			store.JoinTokens.Put(tx, token)
		}
		if bootstrap {
			server.BootstrapACL(tx, management)
		}
		return a.server.KeepCA(tx, ca)
	})
	return err
}
