//go:build linux

package isolated

import (
	"slices"
	"strings"
)

// Listed is a running container of an image.
type Listed struct {
	Name, AllocID, Namespace, IP string
	PID                          int
	Labels                       map[string]string
}

// Containers lists those of the built-in runtime, by name.
func (r *Runtime) Containers() []Listed {
	all := []Listed{}
	for _, rec := range r.Records() {
		process := r.Keeper.Find(rec.ID)
		if rec.Image == nil || process == nil {
			continue
		}
		select {
		case <-process.Done():
		default:
			all = append(all, Listed{rec.Name, rec.AllocID, rec.Namespace, rec.Network.IP, process.PID(), rec.Labels})
		}
	}
	slices.SortFunc(all, func(a, b Listed) int { return strings.Compare(a.Name, b.Name) })
	return all
}
