package alerts

import (
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

func TestALaterLossJoinsAnIncidentOnlyIfItIsNoNews(t *testing.T) {
	began := time.Unix(1e9, 0)
	w := newWatcher(config.Default(), began)
	w.state, w.spells["first"] = stateWith(&model.Allocation{ID: "a", Namespace: "shop", JobID: "db", NodeID: "busy"}), &spell{since: began}
	for _, c := range []struct {
		first, node string
		after       time.Duration
		joins       bool
	}{
		{history.AlertNode, "busy", 5 * time.Second, true}, {history.AlertNode, "idle", 30 * time.Second, true},
		{history.AlertNode, "busy", 30 * time.Second, false}, {history.AlertNode, "idle", time.Hour, false},
		{history.AlertServer, "idle", 5 * time.Second, false},
	} {
		incident := &history.Alert{StartedAt: began.UnixNano(), Troubles: []history.Trouble{{ID: "first", Kind: c.first}}}
		if w.belongsTo(incident, []history.Trouble{{ID: c.node, Kind: history.AlertNode}}, began.Add(c.after)) != c.joins {
			t.Errorf("want %+v", c)
		}
	}
}

func TestARolloutsAlertLeadsWithItsOwnCause(t *testing.T) {
	w := &watcher{state: stateWith(&model.Allocation{ID: "bad", DeploymentID: "failed"})}
	d := &model.Diagnosis{Findings: []model.Finding{
		{Problem: model.Problem{Kind: "check"}, AllocID: "reverting"}, {Problem: model.Problem{Kind: model.ProblemProgress}},
		{Problem: model.Problem{Kind: "health"}, AllocID: "bad"},
	}}
	w.leadWith(&model.Deployment{ID: "failed"}, d)
	if len(d.Findings) != 2 || d.Findings[0].AllocID != "bad" {
		t.Errorf("the findings are %+v", d.Findings)
	}
}

func stateWith(a *model.Allocation) *store.State {
	tx := store.Empty().Begin(time.Now())
	store.Allocs.Put(tx, a)
	return tx.Commit().State
}
