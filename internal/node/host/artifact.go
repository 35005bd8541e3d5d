//go:build linux

package host

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"caravan/internal/model"
	"caravan/internal/node/artifact"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/accounts"
	"caravan/internal/spec/driverspec"
)

// Fetch downloads one artifact of in.Task. The loop remembers which it has fetched.
// An error is tried again by the restart policy, unless driver.Permanent marks it.
func (h *Host) Fetch(ctx context.Context, in launch.Input, declared *model.TaskArtifact) error {
	scope := in.Scope()
	expand := func(values map[string]string) map[string]string {
		expanded := make(map[string]string, len(values))
		for key, value := range values {
			expanded[key] = scope.Expand(value)
		}
		return expanded
	}
	a := *declared
	a.GetterSource, a.GetterOptions, a.GetterHeaders = scope.Expand(a.GetterSource), expand(a.GetterOptions), expand(a.GetterHeaders)
	if names := scope.Unresolved(a.GetterSource); len(names) > 0 {
		return driver.Permanent(fmt.Errorf("the artifact's source names ${%s}, which has no value on node %s", names[0], in.Node.Name))
	}
	place, err := in.Place(cmp.Or(scope.Expand(a.RelativeDest), "local"))
	if err != nil {
		return driver.Permanent(err)
	}
	top, below, _ := strings.Cut(place, "/")
	if top != in.Task.Name && top != "alloc" {
		return driver.Permanent(fmt.Errorf("the artifact's destination %q is outside the task's folder and the shared one", a.RelativeDest))
	}
	request := artifact.Request{
		Artifact: &a, Root: filepath.Join(in.AllocDir, top), Dest: cmp.Or(below, "."),
		Limits: h.options.Config.Client.Artifact, Scratch: h.scratchDir(),
	}
	user := scope.Expand(in.Task.User)
	if user == "" && in.Isolation() == driverspec.Chroot {
		user = "nobody"
	}
	if a.Chown && user != "" && os.Geteuid() == 0 {
		request.Owner, err = accounts.HostUser(user)
		if err != nil {
			return driver.Permanent(fmt.Errorf("the artifact's chown: %w", err))
		}
	}
	from, release, err := h.networks.ForDownloads(ctx, in)
	if err != nil {
		return err
	}
	defer release()
	request.Reach.Network, request.Reach.Resolver = from.Namespace, from.Resolver
	request.Reach.NoLogins = !in.Alloc.Job.MayReachHost()
	return artifact.Fetch(ctx, request)
}

func (h *Host) scratchDir() string { return filepath.Join(h.options.Dir, "downloads") }
