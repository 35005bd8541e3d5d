package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/base/version"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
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
	dpkg := func(args ...string) string {
		return harness.Must(t, "dpkg", append([]string{"--root", root, "--log", "/dev/null", "--force-script-chrootless"}, args...)...)
	}
	harness.Contains(t, dpkg("--install", deb), ". /var/lib/caravan/cli.env")

	for binary, files := range map[string]string{unpacked + "/caravan": unpacked, root + "/usr/bin/caravan": root + "/usr/share/doc/caravan"} {
		command := asNobody(binary, "up", files+"/examples/hello.nomad.hcl")
		harness.Contains(t, harness.Must(t, command[0], command[1:]...), "Hello, world, from allocation 1")
		licences, err := os.ReadFile(files + "/THIRD-PARTY-LICENSES")
		testkit.Must(t, err)
		harness.Contains(t, string(licences), "github.com/hashicorp/raft v", "Mozilla Public License", "The Go Authors", "preact")
	}

	data := harness.Dir(t)
	agent := harness.Spawn(t, nil, root+"/usr/bin/caravan", "agent", "-config", root+"/etc/caravan.d", "-data-dir", data)
	asRoot := func(script string) harness.Result {
		return harness.Exec(t, nil, "", "sh", "-ec", `. "$1/cli.env"; `+script, root+"/usr/bin/caravan", data)
	}
	testkit.Eventually(t, "the packaged configuration to give a healthy agent", func() error {
		result := asRoot(`"$0" check; "$0" acl token self`)
		return harness.Want(result.Code == 0, "%s%s", result.Output(), agent.Log())
	})
	harness.Contains(t, asRoot(`"$0" doctor`).Output(), "the running agent asks for a token")
	harness.Contains(t, agent.Log(), ". "+data+"/cli.env")
	harness.Contains(t, asRoot(`NOMAD_TOKEN= "$0" node status`).Output(), "403")
	harness.Contains(t, harness.Exec(t, nil, "", root+"/usr/bin/caravan", "status").Output(), "cli.env")
	dpkg("--remove", "caravan")
	if _, err := os.Stat(root + "/etc/caravan.d/caravan.hcl"); err != nil {
		t.Errorf("removing the package must keep the configuration: %v", err)
	}

	// The first release had its configuration as a conffile, which dpkg replaces if it was never edited.
	dpkg("--purge", "caravan")
	harness.Must(t, "sh", "-ec", `mkdir -p old/DEBIAN old/etc/caravan.d; chmod -R 755 old; echo "# open" >old/etc/caravan.d/caravan.hcl
		echo /etc/caravan.d/caravan.hcl >old/DEBIAN/conffiles
		printf 'Package: caravan\nVersion: 0\nArchitecture: all\nMaintainer: x\nDescription: x\n' >old/DEBIAN/control; dpkg-deb -b old old.deb`)
	dpkg("--install", "old.deb")
	dpkg("--install", deb)
	if kept, err := os.ReadFile(root + "/etc/caravan.d/caravan.hcl"); string(kept) != "# open\n" {
		t.Errorf("after an upgrade the configuration is %q (%v)", kept, err)
	}
}
