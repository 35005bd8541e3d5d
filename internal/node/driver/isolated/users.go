//go:build linux

package isolated

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/user"
	specs "github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/image"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/spec/config"
)

// accounts is the content of /etc/passwd and /etc/group.
type accounts struct{ passwd, group []byte }

func readAccounts(root string) accounts {
	read := func(name string) []byte {
		path, err := securejoin.SecureJoin(root, name)
		if info, missing := os.Stat(path); err != nil || missing != nil || !info.Mode().IsRegular() || info.Size() > 16<<20 {
			return nil
		}
		data, _ := os.ReadFile(path)
		return data
	}
	return accounts{read("/etc/passwd"), read("/etc/group")}
}

func (r *Runtime) imageAccounts(img *image.Image) (accounts, error) {
	read, _ := r.accounts.LoadOrStore(img.ID, sync.OnceValues(func() (found accounts, err error) {
		err = r.images.View(img, func(root string) error {
			found = readAccounts(root)
			return nil
		})
		return found, err
	}))
	found, err := read.(func() (accounts, error))()
	if err != nil {
		r.accounts.Delete(img.ID)
	}
	return found, err
}

// lookUp reads "USER" or "USER:GROUP", by name or by number, as Docker does. A number with no account gets defaultGID.
func (a accounts) lookUp(name string, moreGroups []string, defaultGID int) (_ specs.User, home string, err error) {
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

// checkDenylist judges the IDs that a task's user stands for, however it was spelt. Root's group counts as root.
func (a accounts) checkDenylist(c *config.Client, l *launch.Launch, runsAs specs.User) error {
	if l.User == "" || !slices.Contains(c.UserCheckedDrivers, l.Driver) {
		return nil
	}
	seesHost := l.Driver == "exec" || l.Driver == "java"
	for _, name := range c.UserDenylist {
		switch denied, _, err := a.lookUp(name, nil, nobody); {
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
	found, _, err := readAccounts("/").lookUpOnHost(name)
	if err != nil {
		return nil, fmt.Errorf("%w on this node; name it by number", err)
	}
	return &keeper.User{UID: found.UID, GID: found.GID}, nil
}

// borrowsGroup reports whether "USER:GROUP" names one of these groups that the user is not in.
func (a accounts) borrowsGroup(name string) bool {
	account, _, _ := strings.Cut(name, ":")
	asked, _, err := a.lookUpOnHost(name)
	own, _, _ := a.lookUpOnHost(account)
	if err != nil || slices.Contains(own.AdditionalGids, asked.GID) {
		return false // the driver reports a name that is not known
	}
	known, _ := user.ParseGroupFilter(bytes.NewReader(a.group), func(g user.Group) bool { return g.Gid == int(asked.GID) })
	return len(known) > 0
}

// nobody is the user, and the group, that own nothing.
const nobody = 65534

// lookUpOnHost is lookUp for a task that sees the host's files. A number with no account gets no group's rights, where Docker gives root's.
func (a accounts) lookUpOnHost(name string) (_ specs.User, home string, err error) {
	found, home, err := a.lookUp(name, nil, nobody)
	if err != nil && name == "nobody" {
		return specs.User{UID: nobody, GID: nobody}, "/", nil
	}
	return found, home, err
}
