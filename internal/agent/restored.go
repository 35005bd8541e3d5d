package agent

import (
	"bytes"
	"os"
	"time"

	"caravan/internal/server/store"
)

// followCA gives a server a certificate from the cluster's CA, once a restore has made that another.
func (a *Agent) followCA() {
	for a.ctx.Err() == nil {
		watch := a.server.Store.Watch()
		cluster := store.Cluster.Get(watch)
		if cluster == nil || cluster.AgentCA == nil || cluster.RestoreIndex == 0 || a.certifiedBy(cluster.AgentCA.Certificate) {
			_ = a.server.Store.Wait(a.ctx, watch)
			continue
		}
		err := a.renew(false)
		if err == nil {
			a.logger.Info("this server has a certificate from the CA of the restored snapshot")
		} else if a.ctx.Err() == nil {
			a.logger.Warn("cannot take on the CA of the restored snapshot; still trying", "error", err)
		}
		a.pause(time.Second)
	}
}

// certifiedBy looks at the agent's own file, which is written after the CA's and ends with it.
func (a *Agent) certifiedBy(bundle string) bool {
	own, err := os.ReadFile(a.file(agentFile))
	return err == nil && bytes.Contains(own, []byte(bundle))
}
