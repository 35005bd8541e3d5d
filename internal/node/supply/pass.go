//go:build linux

package supply

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/external"
	"caravan/internal/node/launch"
)

// missingEventAfter spares an event for data that only takes a moment to arrive.
const missingEventAfter = time.Second

// The agent holds what a task's templates watch and give, so that is bounded here.
const (
	maxQueries   = 4096
	maxTaskBytes = 64 << 20
)

// worker is what a task's loop keeps between passes.
type worker struct {
	sources  map[int]string
	settling map[int]*settling
	// told holds the messages that have been sent as events and still apply.
	told         map[string]bool
	missingSince time.Time
}

// pass works out all of a task's supplies once, from the answers at hand.
type pass struct {
	*Task
	in                        launch.Input
	memory                    memory // a copy, to change
	rendering, starting, redo bool
	out                       state
	used                      map[string]bool
	scope                     *launch.Scope
	consulClient, vaultClient *external.Client // with the task's tokens, if they are real
	consulKey, vaultKey       string           // stand for those tokens in a query's key
	consulSource, vaultSource source
	missing, messages         []string
	due                       time.Time
	seeds                     map[string]*answer
	answerBytes, outputBytes  int
	// overLimit is set once the task reads more than it may.
	overLimit error
	// cure is for the first variable that is missing.
	cure string
}

func (t *Task) run() {
	t.worker = worker{sources: map[int]string{}, settling: map[int]*settling{}}
	var used map[string]bool
	for {
		p := t.newPass()
		if p.unlock() && p.rendering {
			p.renderAll()
		}
		for key := range used {
			if !p.used[key] {
				t.node.watches.drop(t, key)
			}
		}
		used = p.used
		p.conclude()
		var due <-chan time.Time
		if !p.due.IsZero() {
			due = time.After(time.Until(p.due))
		}
		select {
		case <-t.wake:
		case <-due:
		case <-t.ctx.Done():
			for key := range used {
				t.node.watches.drop(t, key)
			}
			return
		}
	}
}

func (t *Task) newPass() *pass {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := &pass{
		Task: t, in: t.in, memory: t.memory, rendering: t.rendering, starting: t.starting, redo: t.rewrite, used: map[string]bool{},
		out: state{answered: t.asked, fresh: true, reactions: map[string]Change{}}, seeds: t.Answers,
	}
	t.rewrite = false
	p.memory.Renderings, p.memory.Parts, p.memory.Answers = maps.Clone(t.Renderings), maps.Clone(t.Parts), map[string]*answer{}
	return p
}

// comeBackAt arranges another pass.
func (p *pass) comeBackAt(at time.Time) {
	if p.due.IsZero() || at.Before(p.due) {
		p.due = at
	}
}

// conclude makes the pass's outcome the task's, and tells the listener what is new.
func (p *pass) conclude() {
	t := p.Task
	if len(p.missing) > 0 || !p.out.fresh {
		// A lease that this pass did not get as far as is still wanted.
		for key, seed := range p.seeds {
			if p.memory.Answers[key] == nil && !seed.expired() {
				p.memory.Answers[key] = seed
			}
		}
	}
	p.reportMissing()
	p.out.queries = slices.Collect(maps.Keys(p.used))

	t.mu.Lock()
	changed := !maps.Equal(p.memory.Parts, t.Parts)
	p.memory.Told = t.Told
	if changed {
		p.memory.Generation++
	}
	if p.memory.Told == nil && p.out.complete && !t.starting {
		p.memory.Told = maps.Clone(p.memory.Parts) // adopted with no memory: it is left alone
	}
	changed = changed || !reflect.DeepEqual(p.out.problems, t.problems) || len(p.out.reactions) != len(t.reactions)
	t.memory, t.state = p.memory, p.out
	t.remember()
	close(t.passed)
	t.passed = make(chan struct{})
	t.mu.Unlock()

	told := map[string]bool{}
	for _, message := range p.messages {
		if !t.told[message] && !told[message] && t.ctx.Err() == nil {
			t.listener.Event(message)
		}
		told[message] = true
	}
	t.told = told
	if changed {
		t.listener.Changed()
	}
}

func (p *pass) reportMissing() {
	if len(p.missing) == 0 {
		p.missingSince = time.Time{}
		return
	}
	if p.missingSince.IsZero() {
		p.missingSince = time.Now()
	}
	if at := p.missingSince.Add(missingEventAfter); time.Now().Before(at) && !p.out.fresh {
		p.comeBackAt(at)
		return
	}
	slices.Sort(p.missing)
	missing := slices.Compact(p.missing)
	list := strings.Join(missing[:min(len(missing), 5)], ", ")
	if len(missing) > 5 {
		list += fmt.Sprintf(", and %d more", len(missing)-5)
	}
	problem := model.Problem{
		Kind: "template", Task: p.in.Task.Name, Message: fmt.Sprintf("Task %q waits for %s", p.in.Task.Name, list),
		Cure: cmp.Or(p.cure, cureFor(list)),
	}
	if p.out.complete || p.memory.Told != nil && !p.starting {
		problem.Message = fmt.Sprintf("Task %q keeps its last rendering, as it lacks %s", p.in.Task.Name, list)
	}
	p.out.problems, p.messages = append(p.out.problems, problem), append(p.messages, "Missing: "+list)
}

func cureFor(missing string) string {
	switch {
	case strings.Contains(missing, "answers 403"):
		return "Add it to the policy of the task's identity, in Consul or Vault."
	case strings.Contains(missing, "cannot be reached"):
		return ""
	case strings.HasPrefix(missing, "key "):
		return `Create it with "caravan kv put KEY VALUE", or in Consul if the node uses one.`
	}
	return ""
}

// fail notes what keeps a part from being supplied. It stops a start only if nothing was supplied before.
func (p *pass) fail(what string, err error, hasLast bool) {
	err = fmt.Errorf("%s failed: %w", what, err)
	if !hasLast {
		p.out.failure = err
		return
	}
	p.messages = append(p.messages, err.Error()+"; its last good rendering is kept")
	p.out.problems = append(p.out.problems, model.Problem{Kind: "template", Task: p.in.Task.Name, Message: err.Error()})
}

// reading collects what one template or block has read.
type reading struct {
	*pass
	inputs           hash.Hash
	lacks            []string
	secret, expiring bool
}

func (p *pass) newReading() *reading { return &reading{pass: p, inputs: sha256.New()} }

func (r *reading) digest() string { return hex.EncodeToString(r.inputs.Sum(nil)[:16]) }

// look returns how a query stands, and counts it among the inputs.
func (r *reading) look(q query) finding {
	first := !r.used[q.key]
	if first && (len(r.used) >= maxQueries || r.answerBytes > maxTaskBytes) {
		r.overLimit = fmt.Errorf("the task reads more than the limit of %d things, or %d MiB", maxQueries, maxTaskBytes>>20)
		return finding{}
	}
	f := r.node.watches.use(r.node.ctx, r.Task, q, r.seeds[q.key])
	if first {
		r.answerBytes += len(q.key) + len(model.Val(f.answer).Body)
	}
	r.used[q.key], r.out.fresh = true, r.out.fresh && !f.asking
	if f.answer != nil {
		_, _ = r.inputs.Write(append([]byte(q.label), f.digest[:]...))
		r.expiring = r.expiring || !f.answer.Expiry.IsZero()
		if q.kept {
			r.memory.Answers[q.key] = f.answer
		}
	}
	return f
}

// read decodes a query's answer. known is false, and the reading lacks it, until the source has answered.
func (r *reading) read(q query, into any) (known, exists bool) {
	f := r.look(q)
	if f.answer == nil || external.Status(f.err) == http.StatusForbidden {
		r.lack(q, f.err)
		return false, false
	}
	if !f.answer.absent() && into != nil && json.Unmarshal(f.answer.Body, into) != nil {
		r.lack(q, fmt.Errorf("its answer has a shape that is not expected"))
		return false, false
	}
	return true, !f.answer.absent()
}

// require is read, for what must exist.
func (r *reading) require(q query, into any) bool {
	known, exists := r.read(q, into)
	if known && !exists {
		r.lack(q, nil)
	}
	return exists
}

func (r *reading) lack(q query, why error) {
	if r.cure == "" && q.variable.path != "" {
		r.cure = r.cureForVariable(q.variable, why)
	}
	if why != nil {
		q.label += " (" + why.Error() + ")"
	}
	r.lacks = append(r.lacks, q.label)
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
