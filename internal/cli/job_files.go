package cli

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/disk"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/spec/jobspec"
)

//go:embed starters
var starters embed.FS

func jobFileCommands() []*command {
	return []*command{
		{
			name: "job init", aliases: []string{"init"}, args: "[FILE]", setup: jobInit,
			summary: "Write an example job to start from",
			example: "job init -short",
		},
		{
			name: "fmt", args: "[FILE...]", setup: format, local: true,
			summary: "Lay out job and configuration files, or the folders that hold them",
			example: "fmt -check -recursive .",
		},
	}
}

// create writes a new file, and never over another.
func create(name string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists; move it, or give another name", name)
	} else if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// writeStarter writes an embedded example to the file that the first argument names.
func (c *call) writeStarter(starter, usualName, kind string, quiet bool) error {
	content, err := starters.ReadFile("starters/" + starter)
	if err != nil {
		return fmt.Errorf("there is no such example: %w", err)
	}
	name := cmp.Or(c.arg(0), usualName)
	if err := create(name, content, 0o644); err != nil || quiet {
		return err
	}
	return c.done(nil, "Example %s written to %s", kind, name)
}

func jobInit(c *call) func() error {
	const templates = "nomad/job-templates/"
	short, mesh := c.boolFlag("short", "Write the least that runs"), c.boolFlag("connect", "Write two services that talk through the mesh")
	template := c.textFlag("template", "<name> Write the cluster's template, from the variable "+templates+"NAME")
	list := c.boolFlag("list-templates", "List the cluster's templates")
	return func() error {
		switch {
		case *list:
			found, err := get[[]api.VariableMetadata](c, withQuery(route("vars"), "prefix", templates))
			return showList(c, found, err, "No variables in "+templates, "Name", func(v api.VariableMetadata) row {
				return row{strings.TrimPrefix(v.Path, templates)}
			})
		case *template != "":
			v, _, err := c.client.Variables().Read(templates+*template, nil)
			if err != nil {
				return err
			}
			name := cmp.Or(c.arg(0), "example.nomad.hcl")
			return c.done(create(name, []byte(v.Items["template"]), 0o644), "Example job file written to %s", name)
		case *mesh:
			return c.writeStarter("connect.nomad.hcl", "example.nomad.hcl", "job file", false)
		case *short:
			return c.writeStarter("short.nomad.hcl", "example.nomad.hcl", "job file", false)
		}
		return c.writeStarter("job.nomad.hcl", "example.nomad.hcl", "job file", false)
	}
}

func format(c *call) func() error {
	check := c.boolFlag("check", "Change nothing, and exit with 1 if a file would change")
	recursive := c.boolFlag("recursive", "Look into subfolders too")
	list := c.flags.Bool("list", true, "Name the files that change")
	write := c.flags.Bool("write", true, "Write the files in place of printing them")
	changed, reader := false, jobReaders.NewReader()
	formatFile := func(name string) error {
		before, err := c.readInput(name)
		if err != nil {
			return err
		}
		after, err := reader.Format(c.ctx, name, before)
		if err != nil {
			return err
		}
		differs := !bytes.Equal(before, after)
		changed = changed || differs
		if differs && *list && name != "-" {
			c.printf("%s", name)
		}
		switch {
		case *check:
		case name == "-" || !*write && !*list:
			_, err = c.Stdout.Write(after)
		case differs && *write:
			err = replaceFile(name, after)
		}
		return err
	}
	return func() error {
		if len(c.args) == 0 {
			c.args = []string{"."}
		}
		var errs []error
		for _, root := range c.args {
			if info, err := os.Stat(root); err != nil || !info.IsDir() {
				errs = append(errs, formatFile(root))
				continue
			}
			errs = append(errs, filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
				switch {
				case err != nil:
					return err
				case entry.IsDir() && filepath.Clean(path) != filepath.Clean(root) && (!*recursive || strings.HasPrefix(entry.Name(), ".")):
					return filepath.SkipDir
				case !entry.IsDir() && slices.Contains([]string{".hcl", ".nomad"}, filepath.Ext(path)):
					errs = append(errs, formatFile(path))
				}
				return nil
			}))
		}
		if err := errors.Join(errs...); err != nil || !*check || !changed {
			return err
		}
		return exitCode(1)
	}
}

// replaceFile gives a file new content whole or not at all, and keeps its mode and any link to it.
func replaceFile(name string, content []byte) error {
	name, err := filepath.EvalSymlinks(name)
	if err != nil {
		return err
	}
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	return disk.Replace(disk.Anywhere{}, name, func(draft *os.File) error {
		_, err := draft.Write(content)
		return errors.Join(err, draft.Chmod(info.Mode()))
	})
}

var jobReaders = jobspec.Serve(builtin.Descriptors)
