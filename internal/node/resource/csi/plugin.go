//go:build linux

package csi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource/csi/rpc"
	"caravan/internal/spec/driverspec"
)

const (
	socketName   = "csi.sock"
	probeEvery   = 5 * time.Second
	probeTimeout = 10 * time.Second
)

// plugin is one running task that has a csi_plugin block.
type plugin struct {
	*model.TaskCSIPluginConfig
	// base is its folder of mounts, as it sees that.
	base string
	// info is replaced under Manager.mu, and never changed.
	info *model.CSIInfo
	conn rpc.Conn
}

func (m *Manager) socketDir(in launch.Input) string {
	return m.path(socketsDir, in.Alloc.ID, fileName(in.Task.Name)[:4])
}

func (m *Manager) mountsOf(pluginID string) string { return m.path(mountsDir, fileName(pluginID)) }

// attachPlugin gives a plugin's task the folder for its socket, and a node plugin that of its mounts.
func (m *Manager) attachPlugin(in launch.Input, l *launch.Launch) error {
	m.layout.Lock()
	defer m.layout.Unlock()
	config, sockets := in.Task.CSIPluginConfig, m.socketDir(in)
	if err := errors.Join(os.MkdirAll(sockets, 0o700), os.Chmod(sockets, 0o777), os.MkdirAll(m.mountsOf(config.ID), 0o755)); err != nil {
		return err
	}
	_ = os.Remove(filepath.Join(sockets, socketName)) // not every plugin removes its last run's
	if l.Isolation == driverspec.Unisolated {
		l.Env["CSI_ENDPOINT"] = cmp.Or(l.Env["CSI_ENDPOINT"], "unix://"+filepath.Join(sockets, socketName))
		return nil
	}
	l.Env["CSI_ENDPOINT"] = cmp.Or(l.Env["CSI_ENDPOINT"], "unix://"+filepath.Join("/", config.MountDir, socketName))
	l.Mounts = append(l.Mounts, launch.Mount{Source: sockets, Target: filepath.Join("/", config.MountDir)})
	if config.Type == model.CSIController {
		return nil
	}
	l.Mounts = append(l.Mounts, launch.Mount{
		Source: m.mountsOf(config.ID), Target: filepath.Join("/", config.StagePublishBaseDir), Propagation: "bidirectional",
	})
	if container, _ := in.Driver().Container(l.Config); container.Privileged {
		l.Mounts = append(l.Mounts, launch.Mount{Source: "/dev", Target: "/dev"}) // for the disks that are attached later
	}
	return m.Machine.Share(m.path(mountsDir))
}

// removeSockets follows the end of a plugin's allocation. The last one takes the shared folder along.
func (m *Manager) removeSockets(allocID string) error {
	if _, err := os.Stat(m.path(socketsDir, allocID)); err != nil {
		return nil
	}
	m.layout.Lock()
	defer m.layout.Unlock()
	if err := os.RemoveAll(m.path(socketsDir, allocID)); err != nil {
		return err
	}
	m.unshareIfUnused()
	return nil
}

func (m *Manager) unshareIfUnused() {
	if mounts, _ := m.Machine.Mounts(m.path(mountsDir)); len(m.Holders()) == 0 && slices.Equal(mounts, []string{m.path(mountsDir)}) {
		_ = m.Machine.Unmount(mounts[0]) // it does no harm where it stays
	}
}

// Accompanies implements resource.Companion.
func (m *Manager) Accompanies(task *model.Task) bool { return task.CSIPluginConfig != nil }

// Accompany offers a plugin for as long as its task runs. It fails if the plugin is not healthy within its health_timeout.
func (m *Manager) Accompany(ctx context.Context, in launch.Input, tell func(message string)) error {
	p := &plugin{TaskCSIPluginConfig: in.Task.CSIPluginConfig, conn: m.Machine.Connect(filepath.Join(m.socketDir(in), socketName))}
	defer p.conn.Close()
	p.base = filepath.Join("/", p.StagePublishBaseDir)
	if in.Isolation() == driverspec.Unisolated {
		p.base = m.mountsOf(p.ID)
	}
	p.info = &model.CSIInfo{PluginID: p.ID, AllocID: in.Alloc.ID, HealthDescription: "starting", UpdateTime: time.Now().UTC()}
	m.change(func() { m.plugins = append(m.plugins, p) })
	defer m.change(func() {
		m.plugins = slices.DeleteFunc(m.plugins, func(other *plugin) bool { return other == p })
	})
	deadline, everHealthy := time.Now().Add(p.HealthTimeout), false
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		wasHealthy := p.info.Healthy
		m.examine(ctx, p)
		switch healthy := p.info.Healthy; {
		case ctx.Err() != nil:
			return nil
		case healthy && !wasHealthy:
			tell(fmt.Sprintf("CSI plugin %q is healthy", p.ID))
		case wasHealthy && !healthy:
			tell(fmt.Sprintf("CSI plugin %q is unhealthy: %s", p.ID, p.info.HealthDescription))
		case !everHealthy && time.Now().After(deadline):
			return fmt.Errorf("CSI plugin %q is not healthy after its health_timeout of %s: %s; it must listen at $CSI_ENDPOINT",
				p.ID, p.HealthTimeout, p.info.HealthDescription)
		}
		if p.info.Healthy {
			everHealthy, pause = true, probeEvery
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
	}
}

func (m *Manager) change(do func()) {
	m.mu.Lock()
	do()
	close(m.described)
	m.described = make(chan struct{})
	m.mu.Unlock()
	if m.ctx.Err() == nil {
		m.Changed()
	}
}

// examine asks a plugin how it is. One that has just become healthy is also asked what it can do.
func (m *Manager) examine(ctx context.Context, p *plugin) {
	asking, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	info := *p.info
	err := probe(asking, p.conn)
	if err == nil && !info.Healthy {
		err = describe(asking, p.conn, p.Type, &info)
	}
	info.Healthy, info.HealthDescription = err == nil, "healthy"
	if err != nil {
		info.HealthDescription = fmt.Sprintf("%.500s", err)
	}
	if ctx.Err() == nil && !reflect.DeepEqual(&info, p.info) {
		info.UpdateTime = time.Now().UTC()
		m.change(func() { p.info = &info })
	}
}

func probe(ctx context.Context, conn rpc.Conn) error {
	var answer rpc.Readiness
	err := conn.Call(ctx, rpc.Probe, rpc.Empty{}, &answer)
	if err == nil && answer.Ready != nil && answer.Ready.Value == 0 {
		return errors.New("it says that it is not ready")
	}
	return err
}

// Describe adds the plugins to a node's fingerprint.
func (m *Manager) Describe(node *model.Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.plugins {
		for role, into := range map[string]*map[string]*model.CSIInfo{
			model.CSIController: &node.CSIControllerPlugins, model.CSINode: &node.CSINodePlugins,
		} {
			best := m.best(p.ID, role)
			if best == nil {
				continue
			}
			info := *best.info
			if role == model.CSINode {
				info.ControllerInfo = nil
			} else {
				info.NodeInfo = nil
			}
			if *into == nil {
				*into = map[string]*model.CSIInfo{}
			}
			(*into)[p.ID] = &info
		}
	}
}

// best returns the newest task that plays a role for a plugin, and a healthy one if there is any. The lock is held.
func (m *Manager) best(id, role string) (found *plugin) {
	for _, p := range m.plugins {
		if p.ID == id && (p.Type == role || p.Type == model.CSIMonolith) && (found == nil || p.info.Healthy || !found.info.Healthy) {
			found = p
		}
	}
	return found
}

// pluginAwaitedFor covers a plugin's restart, and its adoption by a new agent.
const pluginAwaitedFor = 10 * time.Second

// await returns a copy of a plugin once it is healthy.
func (m *Manager) await(ctx context.Context, id, role string) (plugin, error) {
	for patience := time.After(pluginAwaitedFor); ; {
		m.mu.Lock()
		p, changed := model.Val(m.best(id, role)), m.described
		m.mu.Unlock()
		if model.Val(p.info).Healthy {
			return p, nil
		}
		select {
		case <-changed:
			continue
		case <-ctx.Done():
		case <-patience:
		}
		if p.info == nil {
			return p, fmt.Errorf("the %s plugin %q does not run on this node", role, id)
		}
		return p, fmt.Errorf("the %s plugin %q is not healthy: %s", role, id, p.info.HealthDescription)
	}
}
