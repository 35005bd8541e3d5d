//go:build linux

// Package accounts turns a task's user into IDs, by the files of the host or of an image.
package accounts

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/user"
	specs "github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// Files is the content of /etc/passwd and /etc/group.
type Files struct{ passwd, group []byte }

// Read reads those below a root. One that is missing or unreadable counts as empty.
func Read(root string) Files {
	read := func(name string) []byte {
		path, err := securejoin.SecureJoin(root, name)
		if info, missing := os.Stat(path); err != nil || missing != nil || !info.Mode().IsRegular() || info.Size() > 16<<20 {
			return nil
		}
		data, _ := os.ReadFile(path)
		return data
	}
	return Files{read("/etc/passwd"), read("/etc/group")}
}

// LookUp reads "USER" or "USER:GROUP", by name or by number, as Docker does. A number with no account gets defaultGID.
func (a Files) LookUp(name string, moreGroups []string, defaultGID int) (_ specs.User, home string, err error) {
	defaults := &user.ExecUser{Gid: defaultGID, Home: "/"}
	if account, _, _ := strings.Cut(name, ":"); account == "root" && len(a.passwd) == 0 {
		name = "0" + strings.TrimPrefix(name, account)
	}
	found, err := user.GetExecUser(name, defaults, bytes.NewReader(a.passwd), bytes.NewReader(a.group))
	if errors.Is(err, user.ErrNoPasswdEntries) || errors.Is(err, user.ErrNoGroupEntries) {
		return specs.User{}, "", fmt.Errorf("there is no user %q", name)
	} else if err != nil {
		return specs.User{}, "", fmt.Errorf("the user %q: %w", name, err)
	}
	added, err := user.GetAdditionalGroups(moreGroups, bytes.NewReader(a.group))
	if err != nil {
		return specs.User{}, "", fmt.Errorf("group_add: %w", err)
	}
	result := specs.User{UID: uint32(found.Uid), GID: uint32(found.Gid)}
	// The main group too, or a setgid program could shed it and pass a rule that denies it.
	for _, gid := range slices.Concat([]int{found.Gid}, found.Sgids, added) {
		if !slices.Contains(result.AdditionalGids, uint32(gid)) {
			result.AdditionalGids = append(result.AdditionalGids, uint32(gid))
		}
	}
	return result, found.Home, nil
}

// CheckDenylist judges the IDs that a task's user stands for, however it was spelt. Root's group counts as root.
func (a Files) CheckDenylist(c *config.Client, l *launch.Launch, runsAs specs.User) error {
	if l.User == "" || !slices.Contains(c.UserCheckedDrivers, l.Driver) {
		return nil
	}
	seesHost := l.Isolation != driverspec.Image
	for _, name := range c.UserDenylist {
		switch denied, _, err := a.LookUp(name, nil, Nobody); {
		case err != nil:
		case denied.UID == runsAs.UID:
			return fmt.Errorf("running as user %q is disallowed by the node's option user.denylist, which names %s", l.User, name)
		case denied.UID == 0 && seesHost && slices.Contains(runsAs.AdditionalGids, 0):
			return fmt.Errorf("running as user %q, who is in root's group, is disallowed by the node's option user.denylist", l.User)
		}
	}
	return nil
}

// HostUser looks a user up among the node's own accounts.
func HostUser(name string) (*keeper.User, error) {
	found, _, err := Read("/").LookUpOnHost(name)
	if err != nil {
		return nil, fmt.Errorf("%w on this node; name it by number", err)
	}
	return &keeper.User{UID: found.UID, GID: found.GID}, nil
}

// BorrowsGroup reports whether "USER:GROUP" names one of these groups that the user is not in.
func (a Files) BorrowsGroup(name string) bool {
	account, _, _ := strings.Cut(name, ":")
	asked, _, err := a.LookUpOnHost(name)
	own, _, _ := a.LookUpOnHost(account)
	if err != nil || slices.Contains(own.AdditionalGids, asked.GID) {
		return false // the driver reports a name that is not known
	}
	known, _ := user.ParseGroupFilter(bytes.NewReader(a.group), func(g user.Group) bool { return g.Gid == int(asked.GID) })
	return len(known) > 0
}

// Nobody is the user, and the group, that own nothing.
const Nobody = 65534

// LookUpOnHost is LookUp for a task that sees the host's files. A number with no account gets no group's rights, where Docker gives root's.
func (a Files) LookUpOnHost(name string) (_ specs.User, home string, err error) {
	found, home, err := a.LookUp(name, nil, Nobody)
	if err != nil && name == "nobody" {
		return specs.User{UID: Nobody, GID: Nobody}, "/", nil
	}
	return found, home, err
}
