package alerts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/redact"
	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/spec/config"
)

// message is what a receiver is told. It is the body of the format "json".
type message struct {
	ID, Status, Kind, Region string
	Namespace, JobID         string `json:",omitempty"`
	Title                    string
	// Cause and Cure are those of the first finding or trouble.
	Cause, Cure string
	Change      string `json:",omitempty"`
	StartedAt   time.Time
	EndedAt     time.Time         `json:",omitzero"`
	Findings    []model.Finding   `json:",omitempty"`
	Troubles    []history.Trouble `json:",omitempty"`
	Jobs        []history.JobName `json:",omitempty"`
}

// fitted returns findings with nothing that may be secret, and with their evidence only on request.
func fitted(findings []model.Finding, withEvidence bool) []model.Finding {
	findings = slices.Clone(findings)
	for i := range findings {
		f := &findings[i]
		f.Message, f.Cure = redact.Message(f.Message), redact.Message(f.Cure)
		if !withEvidence {
			f.Detail = ""
		}
	}
	return findings
}

func messageFor(n *config.Notify, region string, a *history.Alert, status string) message {
	m := message{
		ID: a.ID, Status: status, Kind: a.Kind, Region: region, Namespace: a.Namespace, JobID: a.JobID, Title: redact.Message(a.Title),
		Change: a.Change, StartedAt: time.Unix(0, a.StartedAt).UTC(), Findings: fitted(a.Findings, n.IncludeLogs), Troubles: a.Troubles,
		Jobs: slices.DeleteFunc(slices.Clone(a.Jobs), func(job history.JobName) bool { return !covers(n, job.Namespace) }),
	}
	if status == history.Resolved {
		m.Title, m.EndedAt = cmp.Or(a.Outcome, m.Title), time.Unix(0, a.EndedAt).UTC()
	}
	for _, f := range slices.Backward(m.Findings) {
		m.Cause, m.Cure = f.Message, cmp.Or(f.Cure, m.Cure)
	}
	if len(m.Troubles) > 0 {
		m.Cause, m.Cure = m.Troubles[0].Message, m.Troubles[0].Cure
	}
	return m
}

// lines says all but the title in plain words.
func (m message) lines() (lines []string) {
	const mostListed = 5
	add := func(cause, evidence, cure string) {
		lines = append(lines, "• "+cause)
		for line := range strings.Lines(evidence) {
			lines = append(lines, "    | "+strings.TrimSuffix(line, "\n"))
		}
		if cure != "" {
			lines = append(lines, "    To do: "+cure)
		}
	}
	for _, f := range m.Findings[:min(len(m.Findings), mostListed)] {
		add(f.Message, f.Detail, f.Cure)
	}
	for _, trouble := range m.Troubles[:min(len(m.Troubles), mostListed)] {
		add(trouble.Message, "", trouble.Cure)
	}
	var jobs []string
	for _, job := range m.Jobs[:min(len(m.Jobs), 4*mostListed)] {
		jobs = append(jobs, strings.TrimPrefix(job.Namespace+"/", "default/")+job.ID)
	}
	if len(jobs) > 0 {
		lines = append(lines, fmt.Sprintf("Jobs that ran there (%d): %s", len(m.Jobs), strings.Join(jobs, ", ")))
	}
	if m.Change != "" {
		lines = append(lines, "It is "+m.Change)
	}
	return lines
}

func encode(format string, m message, now time.Time) ([]byte, error) {
	switch format {
	case config.FormatSlack:
		return json.Marshal(map[string]string{"text": forSlack(m)})
	case config.FormatAlertmanager:
		return json.Marshal([]any{forAlertmanager(m, now)})
	}
	return json.Marshal(m)
}

func forSlack(m message) string {
	// Or a task's output could mention a whole channel, or pass for a link.
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "```", "'''").Replace
	if m.Status == history.Resolved {
		return ":white_check_mark: " + escape(m.Title)
	}
	text := ":rotating_light: " + escape(m.Title)
	if lines := m.lines(); len(lines) > 0 {
		text += "\n```\n" + escape(fmt.Sprintf("%.3000s", strings.Join(lines, "\n"))) + "\n```"
	}
	return text
}

func forAlertmanager(m message, now time.Time) any {
	labels := map[string]string{"alertname": "Caravan" + capitalised(m.Kind), "region": m.Region, "incident": m.ID}
	for name, value := range map[string]string{"namespace": m.Namespace, "job": m.JobID} {
		if value != "" {
			labels[name] = value
		}
	}
	ends := m.EndedAt
	if m.Kind == history.AlertTest {
		ends = now.Add(time.Minute)
	} else if ends.IsZero() {
		ends = now.Add(repeatLasts)
	}
	return map[string]any{
		"labels": labels, "startsAt": earlier(m.StartedAt, ends).UTC(), "endsAt": ends.UTC(),
		"annotations": map[string]string{"summary": m.Title, "description": strings.Join(m.lines(), "\n"), "cause": m.Cause, "cure": m.Cure},
	}
}
