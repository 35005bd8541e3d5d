package cli

import (
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

// mark returns the sign that starts a line of a diff, padded to a width.
func (c *call) mark(change string, width int) string {
	sign, with := "", colour("")
	switch change {
	case model.DiffAdded:
		sign, with = "+ ", green
	case model.DiffDeleted:
		sign, with = "- ", red
	case model.DiffEdited:
		sign, with = "+/- ", yellow
	}
	return c.paint(with, sign) + strings.Repeat(" ", max(width-len(sign), 0))
}

func (c *call) printDiff(job *api.JobDiff) {
	fmt.Fprintf(c.Stdout, "%s%s\n", c.mark(job.Type, 0), c.paint(bold, fmt.Sprintf("Job: %q", job.ID)))
	c.printChanges(job.Type, "", job.Fields, job.Objects)
	for _, group := range job.TaskGroups {
		var updates []string
		for _, kind := range sortedKeys(group.Updates) {
			updates = append(updates, fmt.Sprint(group.Updates[kind], " ", kind))
		}
		fmt.Fprintf(c.Stdout, "%s%s%s\n", c.mark(group.Type, 0), c.paint(bold, fmt.Sprintf("Task Group: %q", group.Name)), remarks(updates))
		c.printChanges(group.Type, "  ", group.Fields, group.Objects)
		for _, task := range group.Tasks {
			fmt.Fprintf(c.Stdout, "  %s%s%s\n", c.mark(task.Type, 0), c.paint(bold, fmt.Sprintf("Task: %q", task.Name)),
				remarks(task.Annotations))
			c.printChanges(task.Type, "    ", task.Fields, task.Objects)
		}
	}
}

func remarks(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return " (" + clean(strings.Join(list, ", ")) + ")"
}

// printChanges spells out what is added or removed whole only with -verbose.
func (c *call) printChanges(change, indent string, fields []*api.FieldDiff, objects []*api.ObjectDiff) {
	if change == model.DiffEdited || c.verbose {
		c.printFields(indent, fields, objects)
	}
}

func (c *call) printFields(indent string, fields []*api.FieldDiff, objects []*api.ObjectDiff) {
	markWidth, nameWidth := 0, 0
	widen := func(change string) {
		markWidth = max(markWidth, map[string]int{model.DiffAdded: 2, model.DiffDeleted: 2, model.DiffEdited: 4}[change])
	}
	for _, f := range fields {
		widen(f.Type)
		nameWidth = max(nameWidth, len(f.Name)+1)
	}
	for _, o := range objects {
		widen(o.Type)
	}
	for _, f := range fields {
		value := fmt.Sprintf("%q", f.New)
		switch f.Type {
		case model.DiffDeleted:
			value = fmt.Sprintf("%q", f.Old)
		case model.DiffEdited:
			value = fmt.Sprintf("%q => %q", f.Old, f.New)
		}
		fmt.Fprintf(c.Stdout, "%s%s%-*s %s%s\n", indent, c.mark(f.Type, markWidth), nameWidth, clean(f.Name)+":", value,
			remarks(f.Annotations))
	}
	for _, o := range objects {
		fmt.Fprintf(c.Stdout, "%s%s%s {\n", indent, c.mark(o.Type, markWidth), clean(o.Name))
		c.printFields(indent+"  ", o.Fields, o.Objects)
		fmt.Fprintf(c.Stdout, "%s%*s}\n", indent, markWidth, "")
	}
}
