//go:build linux

package allocdir

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// An allocation's root is closed to all but the agent's user. The folders within are open, since
// tasks run as any user. An isolated task reaches them by mounts, and any other needs Admit.

// Close shuts other users out of a folder that an earlier release made.
func (d Dir) Close() error {
	info, err := os.Lstat(string(d))
	if err != nil || !info.IsDir() || info.Mode().Perm()&0o007 == 0 {
		return err
	}
	return os.Chmod(string(d), closed)
}

// aclEntry is the kernel's posix_acl_xattr_entry.
type aclEntry struct {
	Tag, Rights uint16
	ID          uint32
}

const (
	aclAttribute = "system.posix_acl_access"
	aclVersion   = uint32(2)

	aclOwner, aclUser, aclGroup, aclMask, aclOthers = 0x01, 0x02, 0x04, 0x10, 0x20
)

// Admit lets a task's user through the root. Calls for one folder may not overlap.
func (d Dir) Admit(uid, gid uint32) error {
	if int(uid) == os.Geteuid() {
		return nil
	}
	const enter, everything = unix.R_OK | unix.X_OK, 0o7
	users := []aclEntry{{aclUser, enter, uid}}
	for _, entry := range d.acl() {
		if entry.Tag == aclUser && entry.ID != uid {
			users = append(users, entry)
		}
	}
	slices.SortFunc(users, func(a, b aclEntry) int { return cmp.Compare(a.ID, b.ID) })
	entries := slices.Concat([]aclEntry{{Tag: aclOwner, Rights: everything}}, users, []aclEntry{
		{Tag: aclGroup}, {Tag: aclMask, Rights: enter}, {Tag: aclOthers},
	})
	value, _ := binary.Append(binary.LittleEndian.AppendUint32(nil, aclVersion), binary.LittleEndian, entries)
	err := unix.Lsetxattr(string(d), aclAttribute, value, 0)
	if errors.Is(err, unix.EOPNOTSUPP) {
		err = d.admitGroup(gid)
	}
	if err != nil {
		return fmt.Errorf("let user %d into %s: %w", uid, d, err)
	}
	return nil
}

func (d Dir) acl() []aclEntry {
	value := make([]byte, 4096)
	size, err := unix.Lgetxattr(string(d), aclAttribute, value)
	if err != nil || size < 4 {
		return nil
	}
	entries := make([]aclEntry, (size-4)/binary.Size(aclEntry{}))
	_, _ = binary.Decode(value[4:size], binary.LittleEndian, entries)
	return entries
}

// admitGroup serves a file system that has no ACLs.
func (d Dir) admitGroup(gid uint32) error {
	var stat unix.Stat_t
	if err := unix.Lstat(string(d), &stat); err != nil {
		return err
	}
	const forGroup = closed | 0o050
	if stat.Mode&0o777 == forGroup && stat.Gid != gid {
		return errors.New("its file system has no POSIX ACLs: turn them on, or give the group's raw_exec tasks one Unix group")
	}
	return errors.Join(os.Lchown(string(d), -1, int(gid)), os.Chmod(string(d), forGroup))
}
