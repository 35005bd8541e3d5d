package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

func applyCommands() []*command {
	return []*command{{
		name: "apply", args: "DIR", setup: apply, failure: 2,
		summary: "Make the cluster as a folder says: jobs, Compose projects, namespaces, pools, quotas, policies, volumes and intentions",
		details: "Everything is checked before anything changes, and a second run changes nothing.\n" +
			"Exits with 0 when all is in step, with 1 on drift under -diff or on a rollout that fails, and with 2 on an error.",
		example: "apply -diff cluster/\napply -prune cluster/",
	}}
}

// ref names an object of the cluster. Namespace is empty for one that has none.
type ref struct{ Kind, Namespace, Name string }

func (r ref) String() string {
	if r.Namespace == "" || r.Namespace == "default" {
		return fmt.Sprintf("%s %q", r.Kind, r.Name)
	}
	return fmt.Sprintf("%s %q in namespace %q", r.Kind, r.Name, r.Namespace)
}

// object is one thing that a folder declares.
type object struct {
	ref
	path string
	// turn orders the objects.
	turn int
	// compare looks at the cluster, and changes nothing. It returns nil if the object is as it should be.
	compare func() (*change, error)
	// created is the index at which the cluster made it, once that is known.
	created uint64
	// ran stands for the content of a batch job, which is done although the cluster has since forgotten it.
	ran string
}

// change is what has to be done about one object.
type change struct {
	*object
	isNew bool
	// show prints the details.
	show func()
	// make does it, and sets the object's created. What it returns, unless nil, follows a rollout.
	make func() (follow func() error, err error)
}

// applier is one run of the command.
type applier struct {
	*jobReader
	dir                   string
	onlyDiff, prune, wait bool
	takeOver              bool
	objects               []*object
	ledger                *ledger
	// declared holds the refs of all objects.
	declared map[ref]*object
	// plugins has the CSI plugins that the folder's jobs run.
	plugins map[string]*folderPlugin
}

func apply(c *call) func() error {
	a := &applier{jobReader: c.jobFileFlags(), declared: map[ref]*object{}, plugins: map[string]*folderPlugin{}}
	c.flags.BoolVar(&a.onlyDiff, "diff", false, "Change nothing; show how the cluster differs, and exit with 1 if it does")
	c.flags.BoolVar(&a.prune, "prune", false, "Also stop or delete what this folder once applied and no longer has; never data")
	c.flags.BoolVar(&a.takeOver, "take-over", false, "Also change what another folder has applied")
	detach := c.boolFlag("detach", "Do not wait for rollouts")
	name := c.textFlag("name", "<name> What the cluster knows this folder by; by default its git remote and path, or this machine and its path")
	c.verboseFlag()
	return func() (err error) {
		defer a.close()
		a.dir, a.wait, *a.strict = c.args[0], !*detach, false
		if !isDir(a.dir) {
			return fmt.Errorf("%s is not a folder", a.dir)
		}
		if c.config.Namespace == "*" {
			return errors.New(`the namespace must be one, and not "*"`)
		}
		// Which projects there are, and which services they have, is for the folder to say.
		c.Environ = slices.DeleteFunc(slices.Clone(c.Environ), func(pair string) bool { return strings.HasPrefix(pair, "COMPOSE_") })
		known := cmp.Or(*name, c.folderName(a.dir))
		if err := a.readObjects(*name != "" || strings.HasSuffix(known, "//")); err != nil {
			return err
		}
		a.ledger, err = c.openLedger(known)
		if err != nil {
			return err
		}
		return a.run()
	}
}

// readObjects is told whether a copy of the folder under another name would count as the same.
func (a *applier) readObjects(mayBeRenamed bool) error {
	f, err := a.readFolder(a.dir)
	errs := []error{err}
	for _, d := range f.others {
		errs = append(errs, a.declare(d))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, job := range f.jobs {
		a.declareJob(job)
		if mayBeRenamed && isProject(job) && job.compose.NamedByFolder && filepath.Dir(job.input.path) == filepath.Clean(a.dir) {
			errs = append(errs, fmt.Errorf(`%s has no name, so each copy of the folder would make it another project, with empty volumes; `+
				`add the line "name: %s", or the name that it runs under`, job.input.path, job.Job.ID))
		}
	}
	for _, o := range a.objects {
		if other := a.declared[o.ref]; other != nil {
			errs = append(errs, fmt.Errorf("%s and %s both declare the %s", other.path, o.path, o.ref))
		}
		a.declared[o.ref] = o
	}
	if len(a.objects) == 0 {
		return fmt.Errorf("%s declares nothing. So that a wrong path prunes nothing, a folder's last job is stopped by hand", a.dir)
	}
	slices.SortStableFunc(a.objects, func(x, y *object) int { return x.turn - y.turn })
	return errors.Join(errs...)
}

func rank(kind string) int {
	return slices.Index([]string{kindPool, kindQuota, kindNamespace, kindPolicy, kindVolume, kindIntention, kindJob}, kind)
}

func (a *applier) run() error {
	var changes []*change
	var errs []error
	for _, o := range a.objects {
		needed, err := o.compare()
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", o.path, err))
		} else if needed != nil {
			needed.object, changes = o, append(changes, needed)
		}
	}
	leftovers, err := a.leftovers()
	if err := errors.Join(append(errs, err, a.checkOwners(changes))...); err != nil {
		return fmt.Errorf("%w\nNothing was changed", err)
	}
	if a.onlyDiff {
		return a.showDrift(changes, leftovers)
	}
	if err := a.checkRights(changes, leftovers); err != nil {
		return fmt.Errorf("%w\nNothing was changed", err)
	}
	return a.carryOut(changes, leftovers)
}

func (a *applier) showDrift(changes []*change, leftovers []leftover) error {
	drift := len(changes)
	for _, c := range changes {
		if c.isNew {
			a.printf("+ %s is missing (%s)", c.ref, c.path)
			continue
		}
		a.printf("~ %s differs (%s)", c.ref, c.path)
		c.show()
	}
	for _, l := range leftovers {
		if l.remove != nil {
			drift++
			a.printf("- %s is no longer in the folder", l.ref)
		}
	}
	if drift == 0 {
		return a.done(nil, "In step: %s", plural(len(a.objects), "object"))
	}
	a.printf("Out of step: %s", plural(drift, "object"))
	return exitCode(1)
}

// carryOut stops at the first failure, and prunes only if there was none. The next run does the rest.
func (a *applier) carryOut(changes []*change, leftovers []leftover) error {
	// First what is about to be made, so that a run that is cut off leaves nothing that a later one would not prune.
	early := a.ledger.write(a.objects, leftovers, changes)
	if early != nil && !a.ledger.awaitsNamespace(a.declared) {
		return fmt.Errorf("%w\nNothing was changed", early)
	}
	var follows []func() error
	for i, c := range changes {
		follow, err := c.make()
		if err != nil {
			_ = a.ledger.write(a.objects, leftovers, changes[i:]) // the first error says more
			return fmt.Errorf("%s: %w\nStopped after %s; run it again once that is mended", c.path, err, plural(i, "change"))
		}
		a.printf("%s %s", map[bool]string{true: "+ Created", false: "~ Changed"}[c.isNew], c.ref)
		if follow != nil && a.wait {
			follows = append(follows, follow)
		}
	}
	kept, removed, err := a.settle(leftovers)
	if err := errors.Join(err, a.ledger.write(a.objects, kept, nil)); err != nil {
		return err
	}
	if err := followAll(follows); err != nil {
		if _, said := errors.AsType[exitCode](err); !said {
			a.printError(err)
		}
		return exitCode(1)
	}
	if len(changes)+removed == 0 {
		return a.done(nil, "Nothing to change: %s in step", plural(len(a.objects), "object"))
	}
	return a.done(nil, "Applied: %d changed, %d removed, %d as they were", len(changes), removed, len(a.objects)-len(changes))
}

// followAll follows every rollout, and gives the first failure.
func followAll(follows []func() error) (first error) {
	for _, follow := range follows {
		first = cmp.Or(first, follow())
	}
	return first
}

// settle prunes, if asked to, and returns what the folder still answers for.
func (a *applier) settle(leftovers []leftover) (kept []leftover, removed int, err error) {
	for _, l := range leftovers {
		switch {
		case !a.prune && l.remove != nil:
			kept = append(kept, l)
			a.notef("The %s is no longer in the folder; -prune removes it.", l.ref)
		case !a.prune:
			kept = append(kept, l)
		case l.remove == nil:
			a.printf("  Kept %s, since it may hold data; delete it by hand", l.ref)
		default:
			if failure := l.remove(); failure != nil {
				kept, err = append(kept, l), errors.Join(err, fmt.Errorf("remove the %s: %w", l.ref, failure))
				continue
			}
			removed++
			a.printf("- %s %s", map[bool]string{true: "Stopped", false: "Deleted"}[l.Kind == kindJob], l.ref)
		}
	}
	return kept, removed, err
}

// checkRights finds out beforehand what no dry run shows: whether the token may write each object.
func (a *applier) checkRights(changes []*change, leftovers []leftover) error {
	var refs []ref
	for _, c := range changes {
		refs = append(refs, c.ref)
	}
	for _, l := range leftovers {
		if a.prune && l.remove != nil {
			refs = append(refs, l.ref)
		}
	}
	if len(refs) == 0 {
		return nil
	}
	rights := a.ownRights()
	if rights == nil {
		return nil
	}
	var denied []string
	for _, r := range refs {
		if !mayWrite(rights, r) {
			denied = append(denied, r.String())
		}
	}
	if len(denied) > 0 {
		return fmt.Errorf("the token may not change the %s", strings.Join(denied, ", the "))
	}
	return nil
}
