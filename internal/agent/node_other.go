//go:build !linux

package agent

import (
	"errors"
	"log/slog"
	"net/http"
	"net/netip"

	"caravan/internal/link"
	"caravan/internal/spec/config"
)

func newNode(*config.Agent, *link.Client, *slog.Logger, http.Handler) (runningNode, error) {
	return nil, errors.New("tasks run on Linux only: point this command line at a Linux agent with NOMAD_ADDR")
}

func checkNodeFolder(string) error { return nil }

func nodeIDIn(string) (string, error) { return "", errors.New("tasks run on Linux only") }

func callsFrom(netip.Addr, string) bool { return false }
