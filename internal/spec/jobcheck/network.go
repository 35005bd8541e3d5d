package jobcheck

import (
	"fmt"
	"strings"

	"caravan/internal/base/suggest"
	"caravan/internal/model"
)

const maxPort = 65535

func (c *checker) networks(g *model.TaskGroup) {
	if len(g.Networks) > 1 {
		c.fail("network", "a group can have only one network block")
	}
	static := map[string]string{}
	labels := map[string]bool{}
	for _, n := range g.Networks {
		c.in(n, "network", "", func() { c.network(n, labels, static) })
	}
	for _, t := range g.Tasks {
		for _, n := range t.Resources.Networks {
			c.in(t, "task", t.Name, func() {
				c.in(n, "network", "", func() { c.network(n, map[string]bool{}, static) })
			})
		}
	}
}

func (c *checker) network(n *model.NetworkResource, labels map[string]bool, static map[string]string) {
	if name, isCNI := strings.CutPrefix(n.Mode, "cni/"); !isCNI || name == "" {
		c.oneOf("mode", n.Mode, "", model.NetworkModeHost, model.NetworkModeBridge, model.NetworkModeCluster, model.NetworkModeNone, "cni/NAME")
	}
	c.clusterNetwork(n)
	onHost := n.Mode == "" || n.Mode == model.NetworkModeHost
	if n.Hostname != "" && onHost {
		c.warn("hostname", `hostname has no effect on the host's network; use mode = "bridge"`)
	}
	if strings.ContainsAny(n.Hostname, " \t\n") {
		c.fail("hostname", "%q is not a host name", n.Hostname)
	}
	for _, p := range n.Ports() {
		key := "port " + p.Label
		if p.Label == "" {
			c.fail("", "a port needs a label")
		}
		if labels[p.Label] {
			c.fail(key, "there is already a port labelled %q", p.Label)
		}
		labels[p.Label] = true
		if p.Value < 0 || p.Value > maxPort || p.To < -1 || p.To > maxPort {
			c.fail(key, "port %q must be between 1 and %d", p.Label, maxPort)
		}
		if p.IgnoreCollision && (p.Value == 0 || !onHost) {
			c.fail(key, "port %q can ignore collisions only if it is static and on the host's network", p.Label)
		}
		if p.Value > 0 && !p.IgnoreCollision {
			address := fmt.Sprint(p.HostNetwork, ":", p.Value)
			if other, taken := static[address]; taken {
				c.fail(key, "ports %q and %q both ask for static port %d", other, p.Label, p.Value)
			}
			static[address] = p.Label
		}
	}
	for key, value := range model.Val(n.CNI).Args {
		if strings.Contains(key+value, ";") {
			c.fail("cni", "the CNI argument %q must not contain a semicolon", key)
		}
	}
}

// portLabels returns the labels that a task may use; with a nil task, those of the whole group.
func portLabels(g *model.TaskGroup, task *model.Task) []string {
	var labels []string
	collect := func(networks []*model.NetworkResource) {
		for _, n := range networks {
			for _, p := range n.Ports() {
				labels = append(labels, p.Label)
			}
		}
	}
	collect(g.Networks)
	for _, t := range g.Tasks {
		if task == nil || t == task {
			collect(t.Resources.Networks)
		}
	}
	return labels
}

func missingPort(label string, labels []string) string {
	hint := suggest.Hint(label, labels)
	if hint == "" {
		hint = fmt.Sprintf("; add port %q {} to the group's network block", label)
	}
	return fmt.Sprintf("there is no port labelled %q%s", label, hint)
}
