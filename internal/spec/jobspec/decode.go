package jobspec

import (
	"cmp"
	"slices"
	"time"

	"caravan/internal/base/suggest"
	"caravan/internal/model"
	"caravan/internal/spec/syntax"
)

// jobDecoder knows the places where a job file is not shaped like a job.
type jobDecoder struct {
	syntax.Decoder
	format   string
	warnings syntax.Problems
	vaults   map[any]*model.Vault // by job or group: the block that its tasks inherit
	loose    []*model.Task        // those that stand directly in the job
}

// decodeJob returns as much of the job as it could read, beside any problems.
func decodeJob(name string, body syntax.Body, format string) (*File, syntax.Problems) {
	job := &model.Job{}
	d := &jobDecoder{format: format, vaults: map[any]*model.Vault{}}
	d.Special, d.Root, d.RootName = d.special, job, "job"
	d.LoneItems = format == FormatHCL1
	var found *syntax.Item
	for _, item := range body {
		switch {
		case item.Key != "job":
			hint := suggest.Hint(item.Key, []string{"job", "variable", "variables", "locals"})
			d.Problems.Add(item.Pos, "%q cannot stand outside the job block%s", item.Key, hint)
		case found != nil:
			d.Problems.Add(item.Pos, "a file holds one job; the first is on line %d", found.Line)
		case len(item.Labels) != 1 || item.Body() == nil:
			found = item
			d.Problems.Add(item.Pos, `the job block needs one label, as in job "name" { ... }`)
		default:
			found = item
			d.Value(&syntax.Item{Pos: item.Pos, Key: "job", Value: item.Value}, job)
			job.ID = cmp.Or(job.ID, item.Labels[0])
			job.Name = cmp.Or(job.Name, item.Labels[0])
		}
	}
	if found == nil && d.Problems == nil {
		d.Problems.Add(syntax.Pos{File: name}, `the file has no job block; "caravan job init" writes an example`)
	}
	if job.ID == "" && d.Problems != nil {
		return nil, d.Problems
	}
	d.finish(job)
	return &File{Job: job, Submission: &model.JobSubmission{Format: format}, Warnings: d.warnings, blocks: d.Blocks}, d.Problems
}

func (d *jobDecoder) special(item *syntax.Item, into any) bool {
	if item.Key == "config" || item.Key == "policy" {
		item.Value = d.objectsAsBlocks(item.Value)
	}
	if d.format == FormatHCL1 && slices.Contains([]string{"env", "meta", "canary_meta"}, item.Key) {
		booleansAsDigits(item)
	}
	switch into := into.(type) {
	case *model.Job:
		switch item.Key {
		case "task":
			d.Value(item, &d.loose)
			return true
		case "vault_token", "consul_token":
			d.warnings.Add(item.Pos, "%s has no effect: tasks log in with their own identities", item.Key)
			return true
		}
		return d.inheritedVault(item, into)
	case *model.TaskGroup:
		return d.inheritedVault(item, into)
	case *model.Task:
		return item.Key == "scaling" && d.taskScaling(item, into)
	case *model.Resources, *model.LogConfig, *model.EphemeralDisk:
		text, _ := syntax.Text(item.Value)
		if text == "0" && slices.Contains([]string{"cpu", "memory", "max_files", "max_file_size", "size"}, item.Key) {
			d.warnings.Add(item.Pos, "%s = 0 counts as not set, and not as no limit", item.Key)
		}
	case *model.Constraint:
		return d.shorthand(item, &into.LTarget, &into.Operand, &into.RTarget)
	case *model.Affinity:
		return d.shorthand(item, &into.LTarget, &into.Operand, &into.RTarget)
	}
	return false
}

// booleansAsDigits keeps what tasks have always seen of HCL1's true and false: 1 and 0.
func booleansAsDigits(block *syntax.Item) {
	for _, item := range block.Body() {
		if b, isBool := item.Value.(bool); isBool {
			item.Value = map[bool]string{true: "1", false: "0"}[b]
		}
	}
}

// objectsAsBlocks gives a free-form block the shape that Nomad does, in which an object is a list of one.
// HCL1 does so at every depth; HCL2 only for the attributes of blocks.
func (d *jobDecoder) objectsAsBlocks(value any) any {
	switch value := value.(type) {
	case []any:
		for i := range value {
			if d.format == FormatHCL1 {
				value[i] = d.objectsAsBlocks(value[i])
			}
		}
	case syntax.Body:
		for _, item := range value {
			if !item.Assigned || d.format == FormatHCL1 {
				item.Value = d.objectsAsBlocks(item.Value)
			}
			if item.Body() != nil {
				item.Assigned = false
			}
		}
	}
	return value
}

func (d *jobDecoder) inheritedVault(item *syntax.Item, owner any) bool {
	if item.Key != "vault" {
		return false
	}
	vault := d.vaults[owner]
	d.Value(item, &vault)
	d.vaults[owner] = vault
	return true
}

// taskScaling reads scaling "cpu" { ... }, whose label gives its type.
func (d *jobDecoder) taskScaling(item *syntax.Item, task *model.Task) bool {
	if len(item.Labels) != 1 || item.Body() == nil {
		return false
	}
	policy := &model.ScalingPolicy{Type: "vertical_" + item.Labels[0]}
	d.Value(item.With("scaling", item.Value), policy)
	task.ScalingPolicies = append(task.ScalingPolicies, policy)
	return true
}

// shorthand reads an operator that is written as a key, as in version = ">= 1.2".
func (d *jobDecoder) shorthand(item *syntax.Item, attribute, operator, value *string) bool {
	switch item.Key {
	case model.OpDistinctProperty:
		d.Value(item, attribute)
	case model.OpDistinctHosts, model.OpRegexp, model.OpVersion, model.OpSemver,
		model.OpSetContains, model.OpSetContainsAll, model.OpSetContainsAny:
		d.Value(item, value)
	case model.OpIsSet, model.OpIsNotSet:
		holds := true
		d.Value(item, &holds)
		if !holds {
			d.Problems.Add(item.Pos, "%s can only be true; for the opposite use the other of is_set and is_not_set", item.Key)
		}
	default:
		return false
	}
	*operator = item.Key
	return true
}

func (d *jobDecoder) finish(job *model.Job) {
	var groups []*model.TaskGroup
	for _, task := range d.loose {
		group := &model.TaskGroup{Name: task.Name, Tasks: []*model.Task{task}}
		d.Blocks[group] = d.Blocks[task]
		groups = append(groups, group)
	}
	job.TaskGroups = append(groups, job.TaskGroups...)
	if p := job.Periodic; p != nil {
		p.SpecType = "cron"
	}
	finishConstraints(job.Constraints, job.Affinities)
	for _, g := range job.TaskGroups {
		finishConstraints(g.Constraints, g.Affinities)
		finishNetworks(g.Networks)
		if g.Scaling != nil {
			g.Scaling.Type = cmp.Or(g.Scaling.Type, "horizontal")
		}
		for _, t := range g.Tasks {
			d.finishTask(t, cmp.Or(d.vaults[g], d.vaults[job]))
		}
	}
}

// finishTask fills in what Nomad's parser does, so that "job run -output" prints the same.
func (d *jobDecoder) finishTask(t *model.Task, inherited *model.Vault) {
	finishConstraints(t.Constraints, t.Affinities)
	if t.Resources != nil {
		finishNetworks(t.Resources.Networks)
		for _, device := range t.Resources.Devices {
			finishConstraints(device.Constraints, device.Affinities)
		}
	}
	if t.Vault == nil && inherited != nil {
		t.Vault = model.Copy(inherited)
		d.Blocks[t.Vault] = d.Blocks[inherited]
	}
	if v := t.Vault; v != nil {
		v.Env, v.ChangeMode = cmp.Or(v.Env, model.Ptr(true)), cmp.Or(v.ChangeMode, model.ChangeModeRestart)
	}
	for _, template := range t.Templates {
		template.ChangeMode, template.Perms = cmp.Or(template.ChangeMode, model.ChangeModeRestart), cmp.Or(template.Perms, "0644")
		template.Splay = cmp.Or(template.Splay, model.Ptr(5*time.Second))
		if script := template.ChangeScript; script != nil {
			script.Args = append([]string{}, script.Args...)
			script.Timeout = cmp.Or(script.Timeout, model.Ptr(5*time.Second))
		}
	}
	isDefault := func(id *model.WorkloadIdentity) bool { return id.Name == "" || id.Name == model.DefaultIdentityName }
	if i := slices.IndexFunc(t.Identities, isDefault); i >= 0 {
		t.Identity = t.Identities[i]
		t.Identities = slices.Delete(t.Identities, i, i+1)
	}
}

func finishConstraints(constraints []*model.Constraint, affinities []*model.Affinity) {
	for _, c := range constraints {
		c.Operand = cmp.Or(c.Operand, "=")
	}
	for _, a := range affinities {
		a.Operand = cmp.Or(a.Operand, "=")
	}
}

// finishNetworks moves the ports that say static to their own list.
func finishNetworks(networks []*model.NetworkResource) {
	for _, n := range networks {
		n.DynamicPorts = slices.DeleteFunc(n.DynamicPorts, func(p model.Port) bool {
			if p.Value != 0 {
				n.ReservedPorts = append(n.ReservedPorts, p)
			}
			return p.Value != 0
		})
	}
}
