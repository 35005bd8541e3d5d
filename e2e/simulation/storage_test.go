//go:build linux

package simulation

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"caravan/e2e/trial"
	"caravan/internal/link"
	"caravan/internal/node/resource/csi"
	"caravan/internal/node/resource/csi/rpc"
)

// The cluster has one CSI volume, for one writer. Its plugin runs on every node, and is slow or fails at times.

// provider is what the plugin knows of the volume. The world's lock guards it.
type provider struct {
	attachedTo string
	moves      int
}

// storage is the sockets and mounts of a node, as one agent has them.
type storage struct{ agent *process }

// mountName leaves out the agent's folder, which is another in each life.
func mountName(path string) string {
	_, name, _ := strings.Cut(path, "/csi/")
	return name
}

func (s storage) Connect(socket string) rpc.Conn {
	return plugin{s.agent, strings.Split(mountName(socket), "/")[1]}
}
func (s storage) Share(string) error { return nil }

func (s storage) Mounts(path string) (points []string, err error) {
	s.agent.mu.Lock()
	defer s.agent.mu.Unlock()
	if s.agent.mounts[mountName(path)] {
		points = append(points, path)
	}
	return points, nil
}

func (s storage) Unmount(path string) error {
	return s.agent.act(context.Background(), func() error {
		delete(s.agent.mounts, mountName(path))
		return nil
	})
}

// plugin is the way to the task of one allocation.
type plugin struct {
	*process
	allocID string
}

func (p plugin) Close() {}

func (p plugin) Call(ctx context.Context, method string, request, answer any) error {
	var delay time.Duration
	call := func() error {
		if !slices.ContainsFunc(slices.Collect(maps.Values(p.runs)), func(r *run) bool { return r.launch.AllocID == p.allocID && r.exit == nil }) {
			return errors.New("connection refused")
		}
		if _, asks := request.(rpc.Empty); asks {
			return p.describe(method, answer)
		}
		delay = []time.Duration{0, 0, time.Second, 20 * time.Second}[p.chance.IntN(4)]
		switch p.chance.IntN(8) {
		case 0:
			return errors.New("it has done nothing")
		case 1:
			return errors.Join(p.obey(request), errors.New("it has lost the answer"))
		}
		return p.obey(request)
	}
	if method == rpc.Probe { // which is too frequent to count as a step at which to die
		p.mu.Lock()
		defer p.mu.Unlock()
		return call()
	}
	err := p.act(ctx, call)
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	return cmp.Or(ctx.Err(), err)
}

func (p plugin) describe(method string, answer any) error {
	switch answer := answer.(type) {
	case *rpc.Capabilities:
		for _, kind := range map[string][]int64{
			rpc.GetPluginCapabilities: {rpc.OffersController}, rpc.ControllerGetCapabilities: {rpc.CanAttach}, rpc.NodeGetCapabilities: {rpc.NodeStages},
		}[method] {
			answer.All = append(answer.All, rpc.Capability{Kind: rpc.Number{Value: kind}})
		}
	case *rpc.NodeInfo:
		answer.ID = p.name
	}
	return nil
}

func (p plugin) obey(request any) error {
	disk := &p.provider
	switch r := request.(type) {
	case rpc.AttachRequest:
		if disk.attachedTo != "" && disk.attachedTo != r.NodeID {
			p.t.Errorf("the volume is attached to %s, and is to be attached to %s too", disk.attachedTo, r.NodeID)
		}
		if disk.attachedTo == "" {
			disk.moves++
		}
		disk.attachedTo = r.NodeID
	case rpc.DetachRequest:
		if disk.attachedTo == r.NodeID {
			disk.attachedTo = ""
		}
	case rpc.StageRequest:
		return p.mount(r.Staging)
	case rpc.PublishRequest:
		return p.mount(r.Target)
	case rpc.UnmountRequest:
		delete(p.mounts, mountName(r.Path))
	}
	return nil
}

func (p plugin) mount(path string) error {
	if p.provider.attachedTo != p.name {
		return errors.New("the volume is not attached to this node")
	}
	p.mounts[mountName(path)] = true
	return os.MkdirAll(path, 0o755)
}

// checkWriter holds that a task starts only on its volume, and as the only one there. The lock is held.
func (r *run) checkWriter() {
	if len(r.launch.Mounts) == 0 {
		return
	}
	if !r.mounts[mountName(r.launch.Mounts[0].Source)] {
		r.t.Errorf("%s starts on %s without its volume", r.launch.AllocID, r.name)
	}
	for _, other := range r.runs {
		if other != r && other.exit == nil && len(other.launch.Mounts) > 0 {
			r.t.Errorf("%s starts on %s, where %s writes to the volume", r.launch.AllocID, r.name, other.launch.AllocID)
		}
	}
}

func (p *process) openStorage(link *link.Client, logger *slog.Logger, changed func()) *csi.Manager {
	return csi.New(csi.Options{
		Dir: filepath.Join(p.folder, "csi"), Boot: fmt.Sprint("boot", p.boots), Machine: storage{p}, Servers: link.AsNode(), Logger: logger, Changed: changed,
	})
}

type object = map[string]any

// storageWork is an operator who keeps updating the volume's job.
type storageWork struct {
	*world
	client trial.Client
	stop   func()
}

func (s *storageWork) send(method, path string, body any) (string, error) {
	data, _ := json.Marshal(body)
	request, _ := http.NewRequest(method, s.client.Agents[0]+path, bytes.NewReader(data))
	response, err := (&http.Client{Transport: s.client.Transport, Timeout: time.Minute}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.New(string(answer))
	}
	return string(answer), err
}

func (s *storageWork) await(what string, check func() error) {
	deadline := time.Now().Add(10 * time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			why, _ := s.send(http.MethodGet, "/v1/job/disk/why", nil)
			volume, _ := s.send(http.MethodGet, "/v1/volume/csi/disk", nil)
			s.t.Fatalf("waited for %s: %v\n%s\n%s", what, err, why, volume)
		}
		time.Sleep(time.Second)
	}
}

func (s *storageWork) must(method, path string, body any) {
	s.await(path, func() error {
		_, err := s.send(method, path, body)
		return err
	})
}

func storageJob(id, kind string, group, task object) object {
	maps.Copy(task, object{"Name": "t", "Driver": "raw_exec", "Config": object{"command": "task"}, "Resources": object{"CPU": 10, "MemoryMB": 32}})
	maps.Copy(group, object{
		"Name": "g", "Tasks": []object{task}, "EphemeralDisk": object{"SizeMB": 110}, "Update": object{"MaxParallel": 0},
		"RestartPolicy": object{"Attempts": 1000, "Interval": time.Hour, "Delay": time.Second, "Mode": "delay"},
	})
	return object{"Job": object{"ID": id, "Type": kind, "TaskGroups": []object{group}}}
}

func (w *world) beginStorage(client trial.Client) *storageWork {
	s := &storageWork{world: w, client: client}
	use := object{"Type": "csi", "Source": "disk", "AccessMode": "single-node-writer", "AttachmentMode": "file-system"}
	writer := func(version int) object {
		task := object{"Env": object{"VERSION": fmt.Sprint(version)}, "VolumeMounts": []object{{"Volume": "v", "Destination": "/data"}}}
		// Each version likes another node.
		likes := []object{{"LTarget": "${node.unique.name}", "RTarget": w.nodes[version/2%len(w.nodes)].name, "Operand": "=", "Weight": 100}}
		return storageJob("disk", "service", object{"Volumes": object{"v": use}, "Affinities": likes}, task)
	}
	s.must(http.MethodPut, "/v1/jobs", storageJob("plugin", "system", object{}, object{"CSIPluginConfig": object{"ID": "p", "Type": "monolith"}}))
	s.must(http.MethodPut, "/v1/volume/csi/disk", object{"Volumes": []object{{"ID": "disk", "PluginID": "p", "RequestedCapabilities": []object{use}}}})
	s.must(http.MethodPut, "/v1/jobs", writer(0))
	ctx, cancel := context.WithCancel(w.t.Context())
	var working sync.WaitGroup
	working.Go(func() {
		for version := 1; ; version++ {
			select {
			case <-time.After(90 * time.Second):
				_, _ = s.send(http.MethodPut, "/v1/jobs", writer(version)) // any request may fail
			case <-ctx.Done():
				return
			}
		}
	})
	s.stop = func() {
		cancel()
		working.Wait()
	}
	return s
}

// end holds that no claim is stuck: the job runs where the volume is, and once it is stopped nothing has the volume.
func (s *storageWork) end() {
	s.stop()
	s.await("the volume's job to run", func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, m := range s.nodes {
			for _, r := range m.runs {
				if r.exit == nil && len(r.launch.Mounts) > 0 && m.name == s.provider.attachedTo {
					return nil
				}
			}
		}
		return fmt.Errorf("the volume is attached to %q", s.provider.attachedTo)
	})
	s.must(http.MethodDelete, "/v1/job/disk", nil)
	s.must(http.MethodDelete, "/v1/volume/csi/disk", nil)
	s.must(http.MethodDelete, "/v1/job/plugin", nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.provider.attachedTo != "" {
		s.t.Errorf("the volume is deregistered, and still attached to %s", s.provider.attachedTo)
	}
	s.t.Logf("the volume was attached %d times", s.provider.moves)
}
