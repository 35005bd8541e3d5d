//go:build linux

package security

import (
	"fmt"
	"strings"
	"testing"
)

func TestCapabilities(t *testing.T) {
	for _, c := range []struct{ add, drop, want string }{
		{"", "", "CAP_CHOWN"}, {"net_raw", "all", "CAP_NET_RAW"}, {"ALL", "cap_chown", "CAP_NET_RAW"}, {"sys_admin", "", "CAP_CHOWN"},
	} {
		got, err := Capabilities([]string{"chown", "kill"}, []string{"chown", "net_raw"}, strings.Fields(c.add), strings.Fields(c.drop))
		if strings.Join(got, " ") != c.want || err != nil {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestFaultySettingsAreNamed(t *testing.T) {
	_, capability := CapabilityNames([]string{"net_admn"})
	_, option := ParseOptions([]string{"secomp=x"})
	_, profile := ParseOptions([]string{"seccomp=" + t.TempDir()})
	_, limit := ParseUlimits(map[string]string{"nofile": "9:8"})
	for want, err := range map[string]error{
		"CAP_NET_ADMIN": capability, "is not one of": option, "is not a file": profile, "soft limit above": limit,
		"would change the host": CheckSysctls(map[string]string{"net.core.somaxconn": "1"}, false, true),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
