package agent

import (
	"log/slog"
	"net/http"
	"net/netip"

	"caravan/internal/link"
	"caravan/internal/node"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/node/resource/network"
	"caravan/internal/spec/config"
)

func newNode(conf *config.Agent, client *link.Client, logger *slog.Logger, tasks http.Handler) (runningNode, error) {
	n, err := node.New(node.Options{Config: conf, Drivers: builtin.Kinds, Link: client, Logger: logger, TaskAPI: tasks})
	if err != nil {
		return nil, err
	}
	return n, nil
}

func checkNodeFolder(folder string) error { return node.CheckFolder(folder) }

func nodeIDIn(folder string) (string, error) { return node.IDIn(folder) }

func callsFrom(client netip.Addr, namespace string) bool { return network.OfTeam(client, namespace) }
