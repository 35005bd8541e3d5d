package jobspec

import (
	"cmp"
	"slices"
	"strings"

	"caravan/internal/model"
	"caravan/internal/spec/syntax"
)

// parseJSON reads a job in the API's form, bare or under "Job".
func parseJSON(source *Source) (*File, syntax.Problems) {
	body, problems := syntax.ParseJSON(source.Name, source.Text)
	if problems != nil {
		return nil, problems
	}
	root := &syntax.Item{Pos: syntax.Pos{File: source.Name, Line: 1}, Key: "Job", Value: body}
	if wrapped := findKey(body, "Job"); wrapped != nil {
		if isHCLShaped(wrapped) {
			return parseHCLShaped(source.Name, wrapped)
		}
		root = wrapped
	}
	file := &File{Job: &model.Job{}, Submission: &model.JobSubmission{Format: FormatJSON}}
	d := &syntax.Decoder{GoNames: true, Overlay: true}
	d.Unknown = func(item *syntax.Item, into any) bool {
		// Other versions of Nomad have other fields, so only a likely slip is an error.
		message := d.DescribeUnknown("", item, into)
		switch {
		case isEmpty(item.Value) || slices.Contains(retiredFields(), item.Key):
		case strings.Contains(message, "did you mean"):
			return false
		default:
			file.Warnings.Add(item.Pos, "%s, which is left out", message)
		}
		return true
	}
	d.Value(root, file.Job)
	file.Job.ID = cmp.Or(file.Job.ID, file.Job.Name)
	if file.Job.ID == "" && d.Problems == nil {
		d.Problems.Add(root.Pos, `this is no job: it has no "ID"`)
	}
	for _, g := range file.Job.TaskGroups {
		// An exported system job may have a policy that only says what holds anyway.
		if p := g.ReschedulePolicy; file.Job.IsSystem() && p != nil && model.Val(p.Attempts) == 0 && !model.Val(p.Unlimited) {
			g.ReschedulePolicy = nil
		}
	}
	file.blocks = d.Blocks
	return file, d.Problems
}

// retiredFields are in the JSON of some versions of Nomad, and say nothing about what runs.
func retiredFields() []string {
	return []string{"Id", "VaultToken", "ConsulToken", "ModifyTime", "Hash", "Options"}
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case syntax.Body:
		return !slices.ContainsFunc(value, func(item *syntax.Item) bool { return !isEmpty(item.Value) })
	case []any:
		return len(value) == 0
	}
	return value == nil || value == "" || value == false || value == int64(0)
}

// isHCLShaped knows {"job": {"NAME": {"group": ...}}}, which is HCL written as JSON.
func isHCLShaped(job *syntax.Item) bool {
	blocks, _ := job.Labelled()
	return job.Key == "job" && len(blocks) == 1 && len(blocks[0].Labels) == 1 &&
		(blocks[0].Body().Find("group") != nil || blocks[0].Body().Find("task") != nil)
}

func parseHCLShaped(name string, job *syntax.Item) (*File, syntax.Problems) {
	blocks, _ := job.Labelled()
	file, problems := decodeJob(name, blocks, FormatHCL1)
	if problems == nil {
		file.Submission.Format = FormatJSON
	}
	return file, problems
}
