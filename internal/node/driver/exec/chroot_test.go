//go:build linux

package exec

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/node/runtime/container"
	"caravan/internal/spec/config"
	"caravan/internal/testkit"
)

func TestTheAgentsFilesAreHiddenFromTasks(t *testing.T) {
	host, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Must(t, err)
	c := config.Default()
	c.DataDir, c.TLS.KeyFile = filepath.Join(host, "data"), filepath.Join(host, "key.pem")
	testkit.Must(t, errors.Join(os.Mkdir(c.DataDir, 0o700), os.WriteFile(c.TLS.KeyFile, nil, 0o600)))
	spec := container.NewSpec()
	spec.Root.Path = t.TempDir()
	testkit.Must(t, chroot{spec: spec, folders: map[string]string{host: "/opt"}}.mountHost(agentFiles(c)))
	has := func(target, kind, option string) bool {
		return slices.ContainsFunc(spec.Mounts, func(m specs.Mount) bool {
			return m.Destination == target && m.Type == kind && slices.Contains(m.Options, option)
		})
	}
	if !has("/opt", "bind", "ro") || !has("/opt/data", "tmpfs", "size=4k") || !slices.Contains(spec.Linux.MaskedPaths, "/opt/key.pem") {
		t.Errorf("got %+v, masking %v", spec.Mounts, spec.Linux.MaskedPaths)
	}
}
