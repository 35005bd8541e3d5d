//go:build linux

package allocnet

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"caravan/internal/model"
)

func TestWhoReachesAMember(t *testing.T) {
	directory := &model.Directory{}
	for i, m := range []*model.ClusterMember{
		{Namespace: "shop", Group: "db", NodeID: "here", Segments: []string{"back"}, Services: []string{"postgres"}},
		{Namespace: "shop", Group: "api", Segments: []string{"back", "front"}},
		{Namespace: "shop", Group: "proxy", Segments: []string{"front"}},
		{Namespace: "shop", Group: "plain"},
		{Namespace: "other", Group: "report", Segments: []string{"back"}},
		{Namespace: "other", Group: "guest"},
	} {
		m.Address = fmt.Sprint("10.112.0.", i+2)
		directory.Members = append(directory.Members, m)
	}
	check := func(want string) {
		t.Helper()
		access, admitted := accessOn("here", directory), []string{}
		for _, m := range directory.Members {
			if len(access) == 1 && slices.Equal(access[0].To, []netip.Addr{directory.Members[0].IP()}) && slices.Contains(access[0].From, m.IP()) {
				admitted = append(admitted, m.Group)
			}
		}
		if got := fmt.Sprint(admitted); got != want {
			t.Errorf("the database admits %s, and not %s", got, want)
		}
	}
	intend := func(action, namespace, source string) {
		directory.Intentions = append(directory.Intentions, &model.Intention{
			Action: action, Source: model.MeshName{Namespace: namespace, Name: source}, Destination: model.MeshName{Namespace: "shop", Name: "postgres"},
		})
	}
	check("[db api plain]")
	intend(model.IntentionAllow, "other", "*")
	check("[db api plain report guest]")
	intend(model.IntentionDeny, "other", "guest")
	check("[db api plain report]")
}
