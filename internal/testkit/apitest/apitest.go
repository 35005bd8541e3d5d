// Package apitest runs one server with every capability inside a test.
//
// It needs no root, opens no socket and keeps its state in memory. ACLs are on.
package apitest

import (
	"log/slog"
	"net/http"
	"testing"

	"caravan/internal/agent/features"
	"caravan/internal/base/logging"
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server"
	"caravan/internal/spec/config"
	"caravan/internal/testkit"
)

// Rig is a running server. Its own requests carry a management token.
type Rig struct {
	Caller
	Server *server.Server
	port   *http.Transport
}

// Start runs a server until the test ends, with the agent's capabilities and any more.
func Start(t *testing.T, more ...feature.Feature) *Rig {
	t.Helper()
	conf := config.Default()
	conf.Name, conf.DataDir, conf.BindAddr = "rig", t.TempDir(), "127.0.0.1"
	conf.Server.Enabled, conf.Server.BootstrapExpect = true, 1
	conf.ACL.Enabled = true
	conf.Limits.HTTPMaxRequestsPerSecond = 0
	testkit.Must(t, conf.Finish())

	all, logger := append(features.All(), more...), slog.New(slog.DiscardHandler)
	s, err := server.Open(server.Options{
		Config: conf, Logger: logger, Drivers: builtin.Descriptors, Extensions: all.Extensions(),
		Halt: func(err error) { t.Errorf("the server halted: %v", err) },
	})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, s.Close()) })
	api := httpapi.New(httpapi.Options{Config: conf, Routes: all.Routes(), Server: s, Logs: logging.NewHub(), Logger: logger})
	s.Start(api)
	testkit.Eventually(t, "a leader", func() error { return s.Sync(t.Context()) })

	rig := &Rig{Caller: Caller{t: t}, Server: s, port: serveInMemory(t, api)}
	var root model.ACLToken
	rig.As("").Put("/v1/acl/bootstrap", nil, &root)
	rig.Caller = rig.As(root.SecretID)
	return rig
}
