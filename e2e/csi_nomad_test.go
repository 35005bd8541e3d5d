//go:build long

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
)

// keysOf lists the paths to the fields of some JSON. An ID stands as "*".
func keysOf(prefix string, value any, into map[string]bool) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			if len(key) == 36 {
				key = "*"
			}
			into[prefix+"."+key] = true
			if key != "Allocations" {
				keysOf(prefix+"."+key, inner, into)
			}
		}
	case []any:
		for _, inner := range value {
			keysOf(prefix, inner, into)
		}
	}
}

// methodsOf counts nothing, since either side may ask twice.
func methodsOf(calls string) (methods []string) {
	for line := range strings.Lines(calls) {
		methods = append(methods, strings.Fields(line)[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(methods)))
}

func TestCSIJobsRunAsUnderNomad(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	harness.Must(t, "mount", "--make-rshared", "/")
	ours, theirs := newProvider(t), newProvider(t)
	// An engine cannot start a privileged container on a machine that lacks any capability itself.
	devices, _ := filepath.Glob("/dev/loop*")
	ours.rights = `cap_add = ["sys_admin"]`
	for _, path := range devices {
		ours.rights += fmt.Sprintf("\ndevices {\nhost_path = %[1]q\ncontainer_path = %[1]q\n}", path)
	}
	theirs.rights = ours.rights
	y := newYard(t, harness.Options{Config: forPlugins})
	ourText, ourAnswers := liveVolumes(y, ours)
	startDockerd(t, harness.Dir(t))
	y.Agent = harness.StartNomad(t, harness.Options{Config: forPlugins + `
client { options = { "driver.allowlist" = "docker" } }`})
	theirText, theirAnswers := liveVolumes(y, theirs)
	y.Nomad("volume", "create", csiVolume(t, "kept", `mount_options { fs_type = "ext4" }`))
	var was, is nomad.CSIVolume
	y.Get("/v1/volume/csi/kept", &was)
	fresh := harness.Start(t, harness.Options{ServerOnly: true})
	harness.Contains(t, fresh.Must("import", "-from", y.URL, "-apply"), "kept", "secrets")
	fresh.Get("/v1/volume/csi/kept", &is)
	if is.ExternalID != was.ExternalID || is.MountOptions.FSType != "ext4" || len(is.MountOptions.MountFlags) > 0 {
		t.Errorf("%+v was imported as %+v", was, is)
	}
	for _, line := range layout(strings.Join(theirText, "\n")) {
		if !slices.Contains(layout(strings.Join(ourText, "\n")), line) {
			t.Errorf("Nomad's command line prints %q only against Nomad", line)
		}
	}

	want, got := map[string]bool{}, map[string]bool{}
	keysOf("", theirAnswers, want)
	keysOf("", ourAnswers, got)
	for key := range want {
		if !got[key] {
			t.Errorf("Nomad answers %s, and Caravan does not", key)
		}
	}
	for _, method := range methodsOf(theirs.calls()) {
		if method != "ValidateVolumeCapabilities" && !slices.Contains(methodsOf(ours.calls()), method) {
			t.Errorf("Nomad calls %s, and Caravan does not", method)
		}
	}
}
