// Package doctor checks whether a machine can run an agent, and gives the cure for each finding.
//
// It leaves nothing behind, and reaches no other machine.
package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"caravan/internal/server/cluster"
	"caravan/internal/spec/config"
)

// Verdict says how much a finding matters.
type Verdict string

// The verdicts.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warn"
	Failure Verdict = "fail" // the agent, or a kind of job, will not work
)

// Finding is the result of one check.
type Finding struct {
	Subject string
	Verdict Verdict
	Message string
	Cure    string `json:",omitempty"`
}

type inspection struct {
	*config.Agent
	findings []Finding
}

func (e *inspection) add(subject string, verdict Verdict, cure, format string, args ...any) {
	e.findings = append(e.findings, Finding{subject, verdict, fmt.Sprintf(format, args...), cure})
}

// Check examines this machine for an agent with the given configuration. If that
// is only a guess, an agent that runs here is asked whether its API is open.
func Check(agent *config.Agent, guessed bool) []Finding {
	e := &inspection{Agent: agent}
	for _, note := range agent.Notes {
		e.add("config", Warning, "remove the setting", "%s", note)
	}
	e.system()
	e.dataFolder()
	e.ports()
	if !guessed || !e.accessOfRunningAgent() {
		e.access()
	}
	e.peers()
	return e.findings
}

// nearestFolder returns the data folder, or the nearest that exists above it.
func (e *inspection) nearestFolder() string {
	folder := cmp.Or(e.DataDir, e.Client.StateDir, e.Server.DataDir, os.TempDir())
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(folder); err == nil {
			break
		}
	}
	return folder
}

func (e *inspection) dataFolder() {
	err := cluster.CheckFolder(cmp.Or(e.Server.DataDir, filepath.Join(e.DataDir, "server")))
	err = cmp.Or(err, checkNodeFolder(cmp.Or(e.Client.StateDir, filepath.Join(e.DataDir, "client"))))
	if err != nil && e.DataDir != "" {
		e.add("data folder", Failure, "", "%v", err)
		return
	}
	probe, err := os.MkdirTemp(e.nearestFolder(), ".doctor-")
	if err != nil {
		e.add("data folder", Failure, "run as a user who may write there, or choose another data_dir",
			"%s cannot be written: %v", e.DataDir, err)
		return
	}
	defer os.RemoveAll(probe)
	e.add("data folder", OK, "", "%s can be written", e.DataDir)
	e.storage(probe)
}

func (e *inspection) ports() {
	addresses := map[string][]string{"http": e.Listen.HTTP, "consul_http": {e.Listen.ConsulHTTP}, "dns": {e.Listen.DNS}}
	if e.Server.Enabled {
		addresses["rpc"], addresses["serf"] = []string{e.Listen.RPC}, []string{e.Listen.Serf}
	}
	var free []string
	for _, name := range slices.Sorted(maps.Keys(addresses)) {
		for _, address := range addresses[name] {
			if address == "" {
				continue
			}
			listener, err := net.Listen("tcp", address)
			if err == nil {
				free = append(free, address)
				_ = listener.Close()
				continue
			}
			switch holder := listenerOf(address); {
			case holder == "caravan":
				e.add("ports", OK, "", "%s is held by a running agent", address)
			case holder != "":
				e.add("ports", Failure, fmt.Sprintf("stop %s, or choose another port with ports { %s = ... }", holder, name),
					"%s is held by %s", address, holder)
			default:
				e.add("ports", Failure, fmt.Sprintf("stop what holds it, or change bind_addr or ports { %s = ... }", name), "%v", err)
			}
		}
	}
	if len(free) > 0 {
		e.add("ports", OK, "", "free: %s", strings.Join(free, ", "))
	}
}

func answers(network, address string) bool {
	conn, err := net.DialTimeout(network, address, time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// isForeign reports whether something other than Caravan's own Consul API answers at an address.
// It asks, since the listener may be another user's process, or a binary of another name.
func isForeign(address string) bool {
	if !answers("tcp", address) || listenerOf(address) == "caravan" {
		return false
	}
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + address + "/v1/agent/self")
	if err != nil {
		return true
	}
	defer response.Body.Close()
	var self struct{ Config struct{ Product string } }
	err = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&self)
	return err != nil || self.Config.Product != "Caravan"
}

// peers finds a Consul or Docker that is there but not chosen, or chosen but not there.
func (e *inspection) peers() {
	if e.Consul.Address == "" && isForeign("127.0.0.1:8500") {
		e.add("consul", Warning, `to keep using it, set consul { address = "127.0.0.1:8500" }; `+
			`to leave it, copy its keys with "caravan import -consul"`,
			"another program answers on Consul's port, but services and keys will use the built-in catalog")
	}
	if !e.Client.Enabled {
		return
	}
	docker := e.Plugins.Docker
	socket, isLocal := strings.CutPrefix(cmp.Or(docker.Endpoint, "unix:///var/run/docker.sock"), "unix://")
	switch present := isLocal && answers("unix", socket); {
	case docker.Engine == config.EngineDocker && isLocal && !present:
		e.add("docker", Failure, `start Docker, or set engine = "builtin"`,
			"the Docker engine is chosen, but does not answer at %s", socket)
	case docker.Engine == config.EngineDocker && present:
		e.add("docker", OK, "", "the Docker engine answers at %s", socket)
	case present:
		e.add("docker", Warning, `if jobs need its volumes, networks or local images, set plugin "docker" { config { engine = "docker" } }`,
			"a Docker engine runs here, but containers will use the built-in runtime")
	}
}
