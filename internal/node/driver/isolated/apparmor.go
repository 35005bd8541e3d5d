//go:build linux

package isolated

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"

	"github.com/moby/profiles/apparmor"
)

// defaultProfile is Docker's default AppArmor profile, under a name of its own.
const defaultProfile = "caravan-default"

// AppArmorState is "enforced", "absent", or "no parser" where the kernel has AppArmor and nothing can load a profile.
func AppArmorState() string {
	enabled, _ := os.ReadFile("/sys/module/apparmor/parameters/enabled")
	if !bytes.HasPrefix(enabled, []byte("Y")) {
		return "absent"
	}
	// A guest of a container sees the module, and may not be let near its profiles.
	if _, err := apparmor.IsLoaded(defaultProfile); err != nil {
		return "absent"
	}
	if _, err := exec.LookPath("apparmor_parser"); err != nil {
		return "no parser"
	}
	return "enforced"
}

// appArmorProfile returns the profile of a task that names none, and loads it if the kernel has lost it or never had it.
func (r *Runtime) appArmorProfile() (string, error) {
	if AppArmorState() != "enforced" {
		return "", nil
	}
	r.profiles.Lock()
	defer r.profiles.Unlock()
	if loaded, _ := apparmor.IsLoaded(defaultProfile); loaded && r.profileIsOurs {
		return defaultProfile, nil
	}
	if err := apparmor.InstallDefault(defaultProfile); err != nil {
		return "", fmt.Errorf("load the AppArmor profile %s: %w", defaultProfile, err)
	}
	r.profileIsOurs = true
	return defaultProfile, nil
}
