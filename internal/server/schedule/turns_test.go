package schedule

import (
	"fmt"
	"strings"
	"testing"

	"caravan/internal/model"
)

func TestTurnsAreAnswered(t *testing.T) {
	// One letter an allocation: waiting, granted, refused, taking, failed before, Failed just now, lost while taking.
	for _, c := range []struct {
		rule, turns string
		parallel    int
		want        string
	}{
		{"the first go first", "www", 2, "gg-"},
		{"a turn that is granted counts before it is taken", "gww", 2, "-g-"},
		{"a turn counts until it is healthy", "tww", 1, "---"},
		{"a failure refuses all that wait", "Fww", 2, "-rr"},
		{"a failed turn keeps its place", "fww", 2, "-g-"},
		{"the refused stay halted", "-rr", 1, "---"},
		{"a lost allocation gives up its place", "lww", 1, "-g-"},
	} {
		group := &model.TaskGroup{Name: "g", Update: &model.UpdateStrategy{MaxParallel: &c.parallel}}
		var allocs []*model.Allocation
		failed := map[string]bool{}
		for i, letter := range c.turns {
			a := &model.Allocation{ID: fmt.Sprint(i), Name: fmt.Sprintf("j.g[%d]", i), TaskGroup: "g"}
			for letters, state := range map[string]string{"wgr": model.TurnWaiting, "tl": model.TurnTaking, "fF": model.TurnFailed} {
				if strings.ContainsRune(letters, letter) {
					a.Turn = &model.Turn{Number: 2, State: state}
				}
			}
			a.TurnAnswer = map[rune]*model.TurnAnswer{'w': {Number: 1}, 'g': {Number: 2}, 'r': {Number: 2, HaltedBy: "0"}}[letter]
			failed[a.ID] = letter == 'F'
			if letter == 'l' {
				a.ClientStatus = model.AllocLost
			}
			allocs = append(allocs, a)
		}
		got := []byte("---")
		for a, answer := range answers(group, allocs, failed) {
			got[a.Index()] = map[bool]byte{true: 'g', false: 'r'}[answer.HaltedBy == ""]
		}
		if string(got) != c.want {
			t.Errorf("%s: %s gives %s, want %s", c.rule, c.turns, got, c.want)
		}
	}
}
