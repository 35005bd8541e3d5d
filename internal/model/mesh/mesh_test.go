package mesh

import (
	"testing"

	"pgregory.net/rapid"

	"caravan/internal/model"
)

func TestTheMatchingIntentionOfHighestPrecedenceDecides(t *testing.T) {
	names := func(texts ...string) *rapid.Generator[model.MeshName] {
		return rapid.Map(rapid.SampledFrom(texts), func(text string) model.MeshName {
			name, _ := ParseName(text, "")
			return name
		})
	}
	services, patterns := names("web", "db", "team/web"), names("web", "db", "team/web", "default/*", "team/*", "*")
	matches := func(pattern, name model.MeshName) bool {
		return (pattern.Namespace == Any || pattern.Namespace == name.Namespace) && (pattern.Name == Any || pattern.Name == name.Name)
	}
	rapid.Check(t, func(t *rapid.T) {
		source, destination, fallback := services.Draw(t, "source"), services.Draw(t, "destination"), rapid.Bool().Draw(t, "default")
		var all []*model.Intention
		best, want := 0, fallback
		for range rapid.IntRange(0, 8).Draw(t, "intentions") {
			i := &model.Intention{Source: patterns.Draw(t, "from"), Destination: patterns.Draw(t, "to"), Action: rapid.SampledFrom([]string{"allow", "deny"}).Draw(t, "action")}
			if rank := Precedence(i.Source, i.Destination); rank >= best && matches(i.Source, source) && matches(i.Destination, destination) {
				best, want = rank, i.Action == "allow"
			}
			all = append(all, i)
		}
		if got := NewPolicy(all, fallback).Check(source, destination).Allowed; got != want {
			t.Fatalf("allowed is %v", got)
		}
	})
}

func TestPrecedenceIsConsuls(t *testing.T) {
	want := 9
	for _, destination := range []string{"db", "default/*", "*"} {
		for _, source := range []string{"web", "default/*", "*"} {
			from, _ := ParseName(source, "")
			to, _ := ParseName(destination, "")
			if got := Precedence(from, to); got != want || Format(from) != source {
				t.Errorf("%s => %s: got %d, want %d", Format(from), destination, got, want)
			}
			want--
		}
	}
	for _, bad := range []string{"", "web*", "*/web", "a/b/c", "a b", "/web"} {
		if _, err := ParseName(bad, ""); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}
