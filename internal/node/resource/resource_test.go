package resource

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"caravan/internal/node/launch"
)

type fake struct {
	name    string
	calls   *[]string
	fails   error
	holders []string
}

func (f fake) note(call string) error {
	*f.calls = append(*f.calls, call+" "+f.name)
	return f.fails
}

func (f fake) Name() string                                               { return f.name }
func (f fake) Holders() []string                                          { return f.holders }
func (f fake) Acquire(context.Context, launch.Input, *Holding) error      { return f.note("acquire") }
func (f fake) Attach(context.Context, launch.Input, *launch.Launch) error { return f.note("attach") }
func (f fake) Release(_ context.Context, id string) error                 { return f.note("release " + id) }

func TestOrderAndFailures(t *testing.T) {
	var calls []string
	list := List{
		fake{"a", &calls, nil, []string{"live", "dead"}},
		fake{"b", &calls, NotYet(errors.New("busy")), []string{"dead"}},
		fake{"c", &calls, nil, nil},
	}
	expect := func(err error, message, want string) {
		t.Helper()
		if got := strings.Join(calls, ", "); got != want || fmt.Sprint(err) != message {
			t.Errorf("got %s (%v), want %s (%s)", got, err, want, message)
		}
		calls = nil
	}
	_, err := list.Acquire(t.Context(), func() launch.Input { return launch.Input{} })
	expect(err, "busy", "acquire a, acquire b")
	if failure, _ := errors.AsType[*Failure](err); failure.Kind != "b" || !errors.Is(err, ErrNotYet) || errors.Is(err, ErrInvalid) {
		t.Errorf("got %#v", failure)
	}
	expect(list.Attach(t.Context(), launch.Input{}, nil), "busy", "attach a, attach b")
	expect(list.Release(t.Context(), "x"), "busy", "release x c, release x b, release x a")
	err = list.Sweep(t.Context(), func(id string) bool { return id == "live" })
	expect(err, "the b of allocation dead: busy", "release dead b, release dead a")
}
