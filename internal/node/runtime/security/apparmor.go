//go:build linux

package security

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"sync"

	"github.com/moby/profiles/apparmor"
)

// DefaultProfile is Docker's default AppArmor profile, under a name of its own.
const DefaultProfile = "caravan-default"

// AppArmorState is "enforced", "absent", or "no parser" where the kernel has AppArmor and nothing can load a profile.
func AppArmorState() string {
	enabled, _ := os.ReadFile("/sys/module/apparmor/parameters/enabled")
	if !bytes.HasPrefix(enabled, []byte("Y")) {
		return "absent"
	}
	// A guest of a container sees the module, and may not be let near its profiles.
	if _, err := apparmor.IsLoaded(DefaultProfile); err != nil {
		return "absent"
	}
	if _, err := exec.LookPath("apparmor_parser"); err != nil {
		return "no parser"
	}
	return "enforced"
}

// AppArmor loads the default profile. Its zero value is ready, and safe for concurrent use.
type AppArmor struct {
	mu     sync.Mutex
	isOurs bool // this agent has loaded it
}

// Default returns the profile of a task that names none, and loads it if the kernel has lost it or never had it.
func (a *AppArmor) Default() (string, error) {
	if AppArmorState() != "enforced" {
		return "", nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if loaded, _ := apparmor.IsLoaded(DefaultProfile); loaded && a.isOurs {
		return DefaultProfile, nil
	}
	if err := apparmor.InstallDefault(DefaultProfile); err != nil {
		return "", fmt.Errorf("load the AppArmor profile %s: %w", DefaultProfile, err)
	}
	a.isOurs = true
	return DefaultProfile, nil
}
