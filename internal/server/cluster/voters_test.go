package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

func TestWhoVotes(t *testing.T) {
	// A server is its zone's letter, or - for none, and a number. Then: L leads, v votes, x is not fit, n is never to vote.
	for _, c := range []struct{ rule, servers, want string }{
		{"with no zones, all that are fit", "-1:Lv -2:vx -3: -4:x -5:n", "[-3] []"},
		{"a reader loses its vote", "-1:Lv -2:v -3:v -4:vn", "[] [-4]"},
		{"one of each zone", "a1:Lv a2:v b1:v b2: c1:v", "[] [a2]"},
		{"the leader is its zone's", "a1:v a2:Lv b1:v c1:v", "[] [a1]"},
		{"a spare comes in before the failed one goes", "a1:Lv b1:v c1:vx c2:", "[c2] []"},
		{"and then that goes", "a1:Lv b1:v c1:vx c2:v", "[] [c1]"},
		{"a lost zone lends its vote", "a1:Lv a2: b1:v c1:vx c2:x", "[a2] []"},
		{"and gets it back", "a1:Lv a2:v b1:v c1:", "[c1] []"},
		{"with no spare, a failed voter stays", "a1:Lv b1:v c1:vx", "[] []"},
		{"one zone still has three voters", "a1:Lv a2:v a3:v a4:", "[] []"},
	} {
		var all []candidate
		for server := range strings.FieldsSeq(c.servers) {
			id, marks, _ := strings.Cut(server, ":")
			has := func(mark string) bool { return strings.Contains(marks, mark) }
			all = append(all, candidate{raft.ServerID(id), strings.Trim(id[:1], "-"), !has("x"), has("v"), has("L"), has("n")})
		}
		changes := chooseVoters(all)
		if got := fmt.Sprint(changes.Promotions, changes.Demotions); got != c.want {
			t.Errorf("%s: promoted and demoted are %s, want %s", c.rule, got, c.want)
		}
	}
}
