// Promsd runs Prometheus's own Nomad discovery once, and prints its targets for file_sd_configs.
// Debian builds Prometheus without that package.
package main

import (
	"context"
	"encoding/json"
	"log"
	"log/slog"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/discovery"
	"github.com/prometheus/prometheus/discovery/nomad"
	"github.com/prometheus/prometheus/discovery/targetgroup"
)

func main() {
	config, registry := nomad.DefaultSDConfig, prometheus.NewRegistry()
	config.Server = os.Args[1]
	finder, err := config.NewDiscoverer(discovery.DiscovererOptions{
		Logger: slog.Default(), Metrics: config.NewDiscovererMetrics(registry, discovery.NewRefreshMetrics(registry)),
	})
	if err != nil {
		log.Fatal(err)
	}
	found := make(chan []*targetgroup.Group)
	go finder.Run(context.Background(), found)
	var targets []map[string]any
	for _, group := range <-found {
		for _, labels := range group.Targets {
			targets = append(targets, map[string]any{"targets": []any{labels[model.AddressLabel]}, "labels": labels})
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(targets); err != nil {
		log.Fatal(err)
	}
}
