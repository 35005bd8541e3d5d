package config

import (
	"fmt"
	"strconv"
	"strings"
)

// DeniedIDs are the users and groups of the host that a driver's tasks may not run as.
// Each is a list such as "0,10-15".
type DeniedIDs struct{ UIDs, GIDs string }

// DeniedIDs returns the plugin's denied_host_uids and denied_host_gids.
func (e Exec) DeniedIDs() DeniedIDs { return DeniedIDs{e.DeniedHostUIDs, e.DeniedHostGIDs} }

// DeniedIDs returns the plugin's denied_host_uids and denied_host_gids.
func (r RawExec) DeniedIDs() DeniedIDs { return DeniedIDs{r.DeniedHostUIDs, r.DeniedHostGIDs} }

// Check refuses a user, or one of its groups, that is denied.
func (d DeniedIDs) Check(uid uint32, gids ...uint32) error {
	if denied, err := listsID(d.UIDs, uid); denied || err != nil {
		return fmt.Errorf("running as uid %d is disallowed by the plugin's denied_host_uids; give the task another user", uid)
	}
	for _, gid := range gids {
		if denied, err := listsID(d.GIDs, gid); denied || err != nil {
			return fmt.Errorf("running as gid %d is disallowed by the plugin's denied_host_gids; give the task a user outside that group", gid)
		}
	}
	return nil
}

func (d DeniedIDs) validate(f *faults) {
	for i, list := range []string{d.UIDs, d.GIDs} {
		_, err := listsID(list, 0)
		f.unless(err == nil, `%s must be a list of numbers and ranges such as "0,10-15", not %q`,
			[]string{"denied_host_uids", "denied_host_gids"}[i], list)
	}
}

func listsID(list string, id uint32) (listed bool, err error) {
	for part := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ' ' }) {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 32)
		last, errLast := strconv.ParseUint(to, 10, 32)
		if errFirst != nil || errLast != nil || first > last {
			return false, fmt.Errorf("%q is no range of IDs", part)
		}
		listed = listed || first <= uint64(id) && uint64(id) <= last
	}
	return listed, nil
}
