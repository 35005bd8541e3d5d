package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
	"caravan/internal/version"
)

func TestTheArchiveAndThePackageRunTheFirstExample(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "dpkg", "dpkg-deb", "go", "setpriv")
	dist, root, unpacked := harness.Dir(t), harness.Dir(t), harness.Dir(t)
	harness.Must(t, "env", "CARAVAN_RELEASE_BINARY="+harness.Binary(), "../packaging/release", dist, "linux/"+runtime.GOARCH)
	testkit.Must(t, os.Chdir(dist)) // the sealed host runs no other test
	archive, deb := "caravan_"+version.Number+"_linux_"+runtime.GOARCH, "caravan_"+version.Number+"_"+runtime.GOARCH+".deb"
	harness.Contains(t, harness.Must(t, "sha256sum", "-c", "SHA256SUMS"), archive+".tar.gz: OK", deb+": OK")
	harness.Must(t, "tar", "-C", unpacked, "--strip-components=1", "-xf", archive+".tar.gz")
	testkit.Must(t, os.MkdirAll(filepath.Join(root, "var/lib/dpkg"), 0o755))
	dpkg := func(args ...string) {
		harness.Must(t, "dpkg", append([]string{"--root", root, "--log", "/dev/null", "--force-script-chrootless"}, args...)...)
	}
	dpkg("--install", deb)

	for binary, files := range map[string]string{unpacked + "/caravan": unpacked, root + "/usr/bin/caravan": root + "/usr/share/doc/caravan"} {
		command := asNobody(binary, "up", files+"/examples/hello.nomad.hcl")
		harness.Contains(t, harness.Must(t, command[0], command[1:]...), "Hello, world, from allocation 1")
		licences, err := os.ReadFile(files + "/THIRD-PARTY-LICENSES")
		testkit.Must(t, err)
		harness.Contains(t, string(licences), "github.com/hashicorp/raft v", "Mozilla Public License", "The Go Authors", "preact")
	}

	agent := harness.Spawn(t, nil, root+"/usr/bin/caravan", "agent", "-config", root+"/etc/caravan.d", "-data-dir", harness.Dir(t))
	testkit.Eventually(t, "the packaged configuration to give a healthy agent", func() error {
		result := harness.Exec(t, nil, "", root+"/usr/bin/caravan", "check")
		return harness.Want(result.Code == 0, "%s%s", result.Output(), agent.Log())
	})
	dpkg("--remove", "caravan")
	if _, err := os.Stat(root + "/etc/caravan.d/caravan.hcl"); err != nil {
		t.Errorf("removing the package must keep the configuration: %v", err)
	}
}
