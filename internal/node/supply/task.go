//go:build linux

package supply

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource/allocdir"
)

// freshnessTimeout is how long a start waits for sources that may be away, when it has their last answers.
const freshnessTimeout = 2 * time.Second

// Listener hears from a task's supplies. No lock is held meanwhile.
type Listener struct {
	// Changed says that Changes, Problems or Supplied may have another answer.
	Changed func()
	// Event is a message for the task's owner. It holds no secret.
	Event func(message string)
}

// Task is the supplies of one task. Its methods are safe for concurrent use, and quick unless they take a context.
type Task struct {
	node     *Node
	ctx      context.Context
	stop     context.CancelFunc
	dir      allocdir.Dir
	listener Listener
	wake     chan struct{}
	worker   // the loop's own

	mu sync.Mutex
	in launch.Input
	memory
	remembered []byte
	state
	// asked counts the requests for a pass, and passed is closed after each pass.
	asked     int
	passed    chan struct{}
	rendering bool // the task's artifacts are there, so templates may be read
	starting  bool // a start is waiting, so nothing is put off
	rewrite   bool // the start wants every file written again
}

// state is the outcome of a pass.
type state struct {
	answered  int  // the value of asked when the pass began
	fresh     bool // every query has had its say
	complete  bool // every template has been rendered, now or before
	failure   error
	problems  []model.Problem
	reactions map[string]Change
	services  []string
	queries   []string
}

// Change is something new that a running task has to be told of.
type Change struct {
	Mode, Signal string
	Script       *model.ChangeScript
	Splay        time.Duration
	Reason       string
	// Urgent says that what the task has now is about to expire.
	Urgent bool

	part, digest string
}

// Open begins to supply a task. running says that it runs already, so that its templates are rendered at once.
func (n *Node) Open(in launch.Input, boot string, running bool, listener Listener) *Task {
	t := &Task{
		node: n, dir: allocdir.Dir(in.AllocDir), listener: listener, wake: make(chan struct{}, 1),
		in: in, memory: n.recall(in, boot), passed: make(chan struct{}), rendering: running,
	}
	t.ctx, t.stop = context.WithCancel(n.ctx)
	go t.run()
	return t
}

// Close ends the task's supplies for good, and gives back its tokens.
func (t *Task) Close() {
	if t.node.ctx.Err() != nil {
		return // the next agent goes on with them
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	held := func(label string) *answer {
		key := ownKey(t.in, label)
		return cmp.Or(t.node.watches.latest(key), t.Answers[key])
	}
	t.node.giveBack(revocation{
		Vault: vaultTokenOf(held(vaultTokenLabel)), VaultNamespace: vaultNamespace(t.in),
		Consul: consulTokenOf(held(consulTokenLabel)), VaultCluster: t.in.Task.VaultCluster(), ConsulCluster: consulCluster(t.in),
	})
	t.stop()
	_ = os.Remove(t.node.memoryFile(t.in))
}

// Update takes the task's allocation and node as they are now.
func (t *Task) Update(in launch.Input) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if in.Alloc != t.in.Alloc || in.Node != t.in.Node || in.Address != t.in.Address {
		t.in = in
		signal(t.wake)
	}
}

// Unlock waits for the task's tokens and secret blocks, which its artifacts may need.
func (t *Task) Unlock(ctx context.Context) (launch.Supplied, error) {
	err := t.await(ctx, func(bool) bool { return t.Unlocked })
	return t.Supplied(), err
}

// Render waits until every file is written as its template now renders, or last
// did if its sources are away. The task is then taken to have seen all of it.
func (t *Task) Render(ctx context.Context) (launch.Supplied, error) {
	t.mu.Lock()
	t.rendering, t.starting = true, true
	t.rewrite = model.Val(model.Val(t.in.Task.RestartPolicy).RenderTemplates)
	for _, key := range t.queries {
		t.node.watches.poke(t, key)
	}
	t.mu.Unlock()
	err := t.await(ctx, func(patient bool) bool { return t.Unlocked && t.complete && (t.fresh || !patient) })
	t.mu.Lock()
	defer t.mu.Unlock()
	t.starting = false
	if err != nil {
		return launch.Supplied{}, err
	}
	first := t.Told == nil
	t.Told = maps.Clone(t.Parts)
	for part, reaction := range t.reactions {
		if first && reaction.Mode == model.ChangeModeScript && reaction.Script.RunOnFirstRender {
			t.Told[part] = "never"
		}
	}
	t.remember()
	return t.supplied(), nil
}

// await waits for a pass, begun after the call, at whose end done holds or something has failed.
func (t *Task) await(ctx context.Context, done func(patient bool) bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.asked++
	signal(t.wake)
	asked, timeLimit, patient := t.asked, time.After(freshnessTimeout), true
	for t.answered < asked || t.failure == nil && !done(patient) {
		passed := t.passed
		t.mu.Unlock()
		select {
		case <-passed:
		case <-timeLimit:
			patient = false
		case <-ctx.Done():
		}
		t.mu.Lock()
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if done(false) {
		return nil
	}
	return t.failure
}

// Supplied returns all that the task would be given if it started now.
func (t *Task) Supplied() launch.Supplied {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.supplied()
}

func (t *Task) supplied() launch.Supplied {
	s := launch.Supplied{Tokens: t.Tokens, Secrets: t.Secrets, Templates: map[string]string{}}
	for _, i := range slices.Sorted(maps.Keys(t.Renderings)) {
		maps.Copy(s.Templates, t.Renderings[i].Env)
	}
	return s
}

// Changes lists what the running task has not been told of. The number rises with each new change.
func (t *Task) Changes() (changes []Change, generation uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, part := range slices.Sorted(maps.Keys(t.reactions)) {
		if told, ok := t.Told[part]; ok && told != t.Parts[part] {
			change := t.reactions[part]
			change.part, change.digest = part, t.Parts[part]
			changes = append(changes, change)
		}
	}
	return changes, t.Generation
}

// Settle notes that the task has been told of changes.
func (t *Task) Settle(changes []Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, change := range changes {
		t.Told[change.part] = change.digest
	}
	t.remember()
}

// Problems says what is missing or has failed.
func (t *Task) Problems() []model.Problem {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.problems
}

// Reads reports whether one of the task's templates looks up a service.
func (t *Task) Reads(service string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Contains(t.services, service) || slices.Contains(t.services, anyService)
}
