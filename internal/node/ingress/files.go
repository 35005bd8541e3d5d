//go:build linux

// Package ingress is the process that takes HTTP requests from outside, and the agent's side of it.
//
// The keeper runs the process, so it outlasts the agent, and it starts from the files in its folder. A new binary or new
// settings make a new generation, which takes the listening sockets over while the old one finishes its connections.
// A binary that imports this package becomes the ingress when it is started under the name "caravan-ingress".
package ingress

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"caravan/internal/model"
	"caravan/internal/model/route"
	"caravan/internal/node/proxy"
	"caravan/internal/node/relay"
	"caravan/internal/spec/config"
)

const roleName = "caravan-ingress"

// The files of the folder. All but entriesFile are followed by a dot and a generation.
const (
	entriesFile  = "entries"
	settingsFile = "settings"
	controlFile  = "control"
	offerFile    = "offer"
)

func named(kind string, generation int) string { return kind + "." + strconv.Itoa(generation) }

// generations returns those that have a file of a kind, in order.
func generations(dir, kind string) (found []int) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		rest, ours := strings.CutPrefix(file.Name(), kind+".")
		if number, err := strconv.Atoi(rest); ours && err == nil {
			found = append(found, number)
		}
	}
	slices.Sort(found)
	return found
}

// socketPath stays short, however deep the folder is.
func socketPath(dir *os.File, name string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), name)
}

func readJSON(dir, name string, value any) error {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

// settings are fixed for a generation.
type settings struct {
	config.Ingress
	// Local has each service's routes served under route.LocalName too.
	Local bool
	Build string
}

// entry is one of the servers' feed, or the one that the agent adds.
type entry struct {
	route.Entry
	Credential *relay.Credential `json:",omitempty"`
}

const credentialKey = "credential"

// The paths of the control socket, beside route.FinishPath and route.ChallengePath.
const (
	statusPath  = "/status"
	updatePath  = "/update"
	loadPath    = "/load"
	wakesPath   = "/wakes"
	trafficPath = "/traffic"
)

// status is how a generation stands.
type status struct {
	// Failure says why it has no sockets yet.
	Failure string
	// Addresses are those that it listens on, by the configured ones.
	Addresses map[string]string
	// Synced says that it has had all entries from an agent, and so can take changes.
	Synced  bool
	Retired bool
	Open    int
}

// traffic is what one route has carried.
type traffic struct {
	Service   model.MeshName
	Route     string
	ByClass   [6]int64
	ByLatency [len(proxy.LatencyBounds) + 1]int64
	Seconds   float64
}
