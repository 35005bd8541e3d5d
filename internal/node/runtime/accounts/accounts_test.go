//go:build linux

package accounts

import (
	"fmt"
	"testing"

	"caravan/internal/node/launch"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
	"caravan/internal/testkit"
)

var sample = Files{
	passwd: []byte("root:x:0:0::/root:\ntoor:x:0:0::/:\napp:x:10:20::/home/app:\nop:x:11:20::/:\n"),
	group:  []byte("root:x:0:op\napp:x:20:\nlogs:x:30:app\ndisk:x:6:\n"),
}

func TestLookUp(t *testing.T) {
	for name, want := range map[string]string{
		"app": "10 20 [20 30] /home/app", "app:disk": "10 6 [6] /home/app", "77": "77 65534 [65534] /",
	} {
		found, home, err := sample.LookUpOnHost(name)
		if got := fmt.Sprint(found.UID, found.GID, found.AdditionalGids) + " " + home; got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, want)
		}
	}
	for name, want := range map[string]bool{"app:disk": true, "app:logs": false, "app:999": false} {
		if sample.BorrowsGroup(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}

func TestTheDenylistGoesByIDs(t *testing.T) {
	client := &config.Client{UserDenylist: []string{"root"}, UserCheckedDrivers: []string{"d"}}
	for _, c := range []struct {
		user      string
		isolation driverspec.Isolation
		denied    bool
	}{
		{"toor", driverspec.Image, true}, {"app", driverspec.Chroot, false}, {"op", driverspec.Chroot, true},
		{"op", driverspec.Image, false},
	} {
		runsAs, _, err := sample.LookUpOnHost(c.user)
		testkit.Must(t, err)
		err = sample.CheckDenylist(client, &launch.Launch{Run: launch.Run{Driver: "d"}, User: c.user, Isolation: c.isolation}, runsAs)
		if (err != nil) != c.denied {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
