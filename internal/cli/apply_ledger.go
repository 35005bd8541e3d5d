package cli

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

// ledgerPrefix begins the path of each folder's variable, in the command's namespace.
const ledgerPrefix = "caravan/applied/"

// ledger is the cluster's record of what one folder has applied.
type ledger struct {
	*call
	folder   string
	variable api.Variable
	entries  map[ref]entry
}

type entry struct {
	// Created tells the object from one that somebody has made under its name since. It is zero while it is being made.
	Created uint64 `json:",omitempty"`
	Ran     string `json:",omitempty"`
}

// folderName is the same in every clone of a repository, and differs between any other two folders.
func (c *call) folderName(dir string) string {
	git := func(args ...string) string {
		out, _ := c.external("git", append([]string{"-C", dir}, args...)...).Output()
		return strings.TrimSpace(string(out))
	}
	remote := git("config", "--get", "remote.origin.url")
	if parsed, err := url.Parse(remote); err == nil && parsed.Host != "" {
		remote = parsed.Hostname() + parsed.Path // and no password
	} else if _, rest, isSSH := strings.Cut(remote, "@"); isSSH {
		remote = strings.Replace(rest, ":", "/", 1)
	}
	if remote != "" {
		return strings.TrimSuffix(strings.TrimSuffix(remote, "/"), ".git") + "//" + git("rev-parse", "--show-prefix")
	}
	host, _ := os.Hostname()
	path, _ := filepath.Abs(dir)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return host + ":" + path
}

func (c *call) openLedger(folder string) (*ledger, error) {
	sum := sha256.Sum256([]byte(folder))
	l := &ledger{call: c.fork(c.config.Namespace), folder: folder}
	var err error
	l.variable, l.entries, err = l.readLedger(fmt.Sprintf("%s%x", ledgerPrefix, sum[:12]))
	return l, err
}

// An item of the variable is a kind and a namespace, and has their entries by name.
const itemSeparator = " in "

func (c *call) readLedger(path string) (api.Variable, map[ref]entry, error) {
	v, err := get[api.Variable](c, "/v1/var/"+path)
	if err != nil && !isNotFound(err) {
		return v, nil, fmt.Errorf("read the record of what was applied, which is the variable %s: %w", path, err)
	}
	v.Path = path
	entries := map[ref]entry{}
	for item, text := range v.Items {
		kind, namespace, isList := strings.Cut(item, itemSeparator)
		var byName map[string]entry
		if !isList || rank(kind) < 0 || json.Unmarshal([]byte(text), &byName) != nil {
			continue
		}
		for name, e := range byName {
			entries[ref{kind, namespace, name}] = e
		}
	}
	return v, entries, nil
}

// awaitsNamespace reports whether the record has no place until the folder has made its namespace.
func (l *ledger) awaitsNamespace(declared map[ref]*object) bool {
	own := declared[ref{Kind: kindNamespace, Name: l.config.Namespace}]
	return own != nil && own.created == 0
}

// write records the objects and the leftovers, unless that is what the record says. The pending ones are yet to be changed.
func (l *ledger) write(objects []*object, leftovers []leftover, pending []*change) error {
	entries := map[ref]entry{}
	for _, o := range objects {
		entries[o.ref] = entry{o.created, o.ran}
	}
	for _, c := range pending {
		entries[c.ref] = entry{c.created, l.entries[c.ref].Ran}
	}
	for _, left := range leftovers {
		entries[left.ref] = l.entries[left.ref]
	}
	if maps.Equal(entries, l.entries) {
		return nil
	}
	lists := map[string]map[string]entry{}
	for r, e := range entries {
		item := r.Kind + itemSeparator + r.Namespace
		if lists[item] == nil {
			lists[item] = map[string]entry{}
		}
		lists[item][r.Name] = e
	}
	next := api.Variable{Path: l.variable.Path, Items: api.VariableItems{"folder": l.folder}}
	for item, byName := range lists {
		text, _ := json.Marshal(byName)
		next.Items[item] = string(text)
	}
	stored, err := put[api.Variable](l.call, withQuery("/v1/var/"+next.Path, "cas", fmt.Sprint(l.variable.ModifyIndex)), next)
	if statusOf(err) == http.StatusConflict {
		return fmt.Errorf("another run is applying this folder (%s); try again when it has ended", l.folder)
	} else if err != nil {
		return fmt.Errorf("record what is applied, in the variable %s: %w", next.Path, err)
	}
	l.variable, l.entries = stored, entries
	return nil
}

// claim is another folder's entry.
type claim struct {
	entry
	folder string
}

// claimedByOthers returns what other folders have applied, in any namespace that the token may see.
func (l *ledger) claimedByOthers() (map[ref]*claim, error) {
	all, err := get[[]api.VariableMetadata](l.fork("*"), withQuery(route("vars"), "prefix", ledgerPrefix))
	if err != nil {
		return nil, err
	}
	claimed := map[ref]*claim{}
	for _, v := range all {
		if v.Path == l.variable.Path && v.Namespace == cmp.Or(l.config.Namespace, "default") {
			continue
		}
		record, entries, err := l.fork(v.Namespace).readLedger(v.Path)
		if err != nil && statusOf(err) != http.StatusForbidden {
			return nil, err
		}
		for r, e := range entries {
			claimed[r] = &claim{e, record.Items["folder"]}
		}
	}
	return claimed, nil
}

// checkOwners refuses to change what only another folder has applied, as when two projects have one name.
func (a *applier) checkOwners(changes []*change) error {
	foreign := slices.DeleteFunc(slices.Clone(changes), func(c *change) bool {
		_, own := a.ledger.entries[c.ref]
		return own || c.isNew
	})
	if a.takeOver || len(foreign) == 0 {
		return nil
	}
	claimed, err := a.ledger.claimedByOthers()
	if statusOf(err) == http.StatusForbidden { // the token sees no other folder
		return nil
	}
	for _, c := range foreign {
		if other := claimed[c.ref]; other != nil && (other.Created == 0 || other.Created == c.created) {
			err = errors.Join(err, fmt.Errorf("%s: the %s was applied from another folder, %s; give this one another name, or use -take-over",
				c.path, c.ref, other.folder))
		}
	}
	return err
}

// leftover is an object that the folder once applied, and no longer has.
type leftover struct {
	ref
	// remove is nil for what may hold data.
	remove func() error
}

// leftovers returns them in the order in which they can go. What is gone, was made anew by somebody else,
// or has moved to another folder is none.
func (a *applier) leftovers() (all []leftover, err error) {
	refs := slices.DeleteFunc(slices.Collect(maps.Keys(a.ledger.entries)), func(r ref) bool { return a.declared[r] != nil })
	if len(refs) == 0 {
		return nil, nil
	}
	slices.SortFunc(refs, func(x, y ref) int { return cmp.Or(rank(y.Kind)-rank(x.Kind), cmp.Compare(x.String(), y.String())) })
	claimed, err := a.ledger.claimedByOthers()
	if err != nil {
		return nil, err
	}
	for _, r := range refs {
		created, remove, err := a.fork(r.Namespace).lookUp(r)
		if err != nil && !isNotFound(err) {
			return nil, fmt.Errorf("look up the %s: %w", r, err)
		}
		if recorded := a.ledger.entries[r].Created; created != 0 && (recorded == 0 || recorded == created) && claimed[r] == nil {
			all = append(all, leftover{r, remove})
		}
	}
	return all, nil
}

// lookUp gives zero for an object that there is nothing to do about.
func (c *call) lookUp(r ref) (created uint64, remove func() error, err error) {
	if r.Kind == kindIntention {
		found, err := c.findIntention(r.Name)
		return model.Val(found).CreateIndex, func() error { return c.delete(intentionRoute(found.Source, found.Destination)) }, err
	}
	if r.Kind == kindVolume {
		return 0, nil, nil // it stays, and "volume status" shows it
	}
	path := route(map[string]string{
		kindJob: "job/%s", kindPool: "node/pool/%s", kindPolicy: "acl/policy/%s", kindNamespace: "namespace/%s", kindQuota: "quota/%s",
	}[r.Kind], r.Name)
	found, err := get[struct {
		CreateIndex uint64
		Stop        bool
	}](c, path)
	if found.Stop {
		return 0, nil, nil
	}
	if r.Kind != kindNamespace { // whose volumes and variables would go with it
		remove = func() error { return c.delete(path) }
	}
	return found.CreateIndex, remove, err
}
