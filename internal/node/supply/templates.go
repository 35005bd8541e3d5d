//go:build linux

package supply

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"caravan/internal/base/sandbox"
	"caravan/internal/model"
	"caravan/internal/node/render"
	"caravan/internal/node/resource/allocdir"
)

// settling is a change that waits for its template's wait block.
type settling struct {
	inputs      string
	first, last time.Time
}

func (p *pass) renderAll() {
	p.out.complete = true
	for i, spec := range p.in.Task.Templates {
		last := p.memory.Renderings[i]
		if err := p.render(i, spec, last); err != nil {
			p.fail(fmt.Sprintf("Template %q", spec.DestPath), err, last != nil)
		}
		now := p.memory.Renderings[i]
		if now == nil {
			p.out.complete = false
			continue
		}
		part := "template " + strconv.Itoa(i)
		p.memory.Parts[part] = digestOf(now.Output)
		if spec.ChangeMode != model.ChangeModeNoop && !spec.Once {
			p.out.reactions[part] = Change{
				Mode: spec.ChangeMode, Signal: spec.ChangeSignal, Script: spec.ChangeScript, Splay: model.Val(spec.Splay),
				Urgent: now.Expiring,
				Reason: "Template with change_mode " + spec.ChangeMode + " re-rendered",
			}
		}
	}
}

// render brings one template's file up to date, if all that it reads is known.
func (p *pass) render(i int, spec *model.Template, last *rendering) error {
	place, err := p.in.Place(p.scope.Expand(spec.DestPath))
	if err != nil {
		return err
	}
	next, err := last, error(nil)
	if !spec.Once || last == nil || p.redo {
		next, err = p.evaluate(i, spec, last)
	}
	next = cmp.Or(next, last)
	if next == nil {
		return err
	}
	if last == nil || !bytes.Equal(next.Output, last.Output) || p.redo || p.starting && !p.dir.Exists(place) {
		if err := p.write(place, spec, next.Output); err != nil {
			return explainWrite(place, err)
		}
	}
	p.memory.Renderings[i] = next
	return err
}

func explainWrite(place string, err error) error {
	_, inTask, _ := strings.Cut(place, "/")
	switch {
	case errors.Is(err, syscall.EEXIST), errors.Is(err, syscall.EISDIR):
		return errors.New("its destination is a folder; name a file in it")
	case errors.Is(err, syscall.ENOSPC) && strings.HasPrefix(inTask, "secrets/"):
		return errors.New("secrets/ is full; raise the task's resources.secrets, which is 1 MiB by default")
	}
	return fmt.Errorf("write it: %w", err)
}

// evaluate returns a template's new rendering, or nil if there is none yet.
func (p *pass) evaluate(i int, spec *model.Template, last *rendering) (*rendering, error) {
	source, err := p.sourceOf(i, spec)
	if err != nil {
		return nil, err
	}
	r := p.newReading()
	_, _ = r.inputs.Write([]byte(source))
	template := render.Template{
		Source: source, LeftDelim: spec.LeftDelim, RightDelim: spec.RightDelim,
		Denied: p.node.config.Client.Template.FunctionDenylist, FailOnMissingKey: spec.ErrMissingKey, Env: spec.Envvars,
	}
	owner := sandbox.Owner{Team: p.in.Alloc.Namespace, Item: cmp.Or(p.in.Alloc.Job.ParentID, p.in.Alloc.JobID)}
	data := render.Data{Functions: r.functions(source), ReadSecret: func() bool { return r.secret }}
	result, err := p.node.renderer.Run(p.ctx, owner, template, data)
	if p.overLimit != nil {
		return nil, p.overLimit
	}
	if errors.As(err, new(*sandbox.LimitError)) {
		return nil, err
	}
	p.missing = append(p.missing, r.lacks...)
	if len(r.lacks) > 0 {
		return nil, nil // what it does with data that is not there yet is no error
	}
	if err != nil {
		return nil, err
	}
	p.outputBytes += len(result.Output)
	if p.outputBytes > maxTaskBytes {
		return nil, fmt.Errorf("the task's templates give more than the limit of %d MiB in all", maxTaskBytes>>20)
	}
	next := &rendering{Output: result.Output, Env: result.Env, Inputs: r.digest(), Expiring: r.expiring}
	if last != nil && last.Inputs == next.Inputs && !p.redo {
		delete(p.settling, i)
		return nil, nil
	}
	if last != nil && !p.starting && !bytes.Equal(last.Output, next.Output) && !p.settled(i, spec, next.Inputs) {
		return nil, nil
	}
	delete(p.settling, i)
	for _, warning := range result.Warnings {
		p.messages = append(p.messages, fmt.Sprintf("In template %q, %s", spec.DestPath, warning))
	}
	return next, nil
}

// sourceOf reads a template's source again for each start, since a restart may have fetched or written another.
func (p *pass) sourceOf(i int, spec *model.Template) (string, error) {
	if spec.SourcePath == "" {
		return spec.EmbeddedTmpl, nil
	}
	if source, known := p.sources[i]; known && !p.starting {
		return source, nil
	}
	data, err := p.readFile(p.scope.Expand(spec.SourcePath))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("its source %q is not in the task's folder; "+
			"fetch it with an artifact, or put the text in the job with data = file(...)", spec.SourcePath)
	} else if err != nil {
		return "", fmt.Errorf("read its source: %w", err)
	}
	p.outputBytes += len(data)
	if p.outputBytes > maxTaskBytes {
		return "", fmt.Errorf("the task's templates come to more than the limit of %d MiB in all", maxTaskBytes>>20)
	}
	p.sources[i] = string(data)
	return p.sources[i], nil
}

// readFile reads a file of the task or of the shared folder, or any if the node allows that.
func (p *pass) readFile(name string) ([]byte, error) {
	place, err := p.in.Place(name)
	if first, _, _ := strings.Cut(place, "/"); err == nil && first != "alloc" && first != p.in.Task.Name {
		err = fmt.Errorf("%q is outside the task's folder", name)
	}
	if err == nil && (!filepath.IsAbs(name) || p.dir.Exists(place) || strings.HasPrefix(name, p.in.AllocDir) || isTaskFolder(name)) {
		return p.dir.ReadFile(place, render.MaxOutput)
	}
	if !p.node.config.Client.Template.DisableFileSandbox {
		return nil, render.Refuse("%q is outside the task's folder; the node's template.disable_file_sandbox would allow it", name)
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(p.in.Dirs().Task, name)
	}
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, render.Refuse("%q is not a regular file", name)
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return allocdir.ReadAtMost(f, render.MaxOutput)
}

func isTaskFolder(name string) bool {
	return strings.HasPrefix(name, "/local/") || strings.HasPrefix(name, "/secrets/") || strings.HasPrefix(name, "/alloc/")
}

// settled reports whether a change has been quiet for the wait's min, or put off for its max.
func (p *pass) settled(i int, spec *model.Template, inputs string) bool {
	c := p.node.config.Client.Template
	shortest, longest := model.Val(c.Wait).Min, model.Val(c.Wait).Max
	if w := spec.Wait; w != nil {
		shortest, longest = model.Val(w.Min), model.Val(w.Max)
		if bounds := c.WaitBounds; bounds != nil {
			shortest = max(shortest, bounds.Min)
			if bounds.Max > 0 {
				shortest, longest = min(shortest, bounds.Max), min(cmp.Or(longest, 4*shortest), bounds.Max)
			}
		}
	}
	now, s := time.Now(), p.settling[i]
	if s == nil {
		s = &settling{first: now}
		p.settling[i] = s
	}
	if s.inputs != inputs {
		s.inputs, s.last = inputs, now
	}
	due := s.last.Add(shortest)
	if latest := s.first.Add(cmp.Or(longest, 4*shortest)); latest.Before(due) {
		due = latest
	}
	if now.Before(due) {
		p.comeBackAt(due)
	}
	return !now.Before(due)
}

func (p *pass) write(place string, spec *model.Template, output []byte) error {
	perms, err := strconv.ParseUint(cmp.Or(spec.Perms, "0644"), 8, 12)
	if err != nil {
		return fmt.Errorf("perms %q is not an octal mode", spec.Perms)
	}
	// Never setuid or setgid: the file may belong to root, on the host.
	how := allocdir.File{Mode: fs.FileMode(perms) & fs.ModePerm, InPlace: p.mountedAlone(place)}
	if spec.UID != nil && *spec.UID >= 0 {
		how.UID = spec.UID
	}
	if spec.GID != nil && *spec.GID >= 0 {
		how.GID = spec.GID
	}
	return p.dir.WriteFile(place, output, how)
}

// mountedAlone reports whether a container of the group has the file itself mounted, and so would not see a new one.
func (p *pass) mountedAlone(place string) bool {
	in := p.in
	for _, in.Task = range in.Group().Tasks {
		for _, key := range []string{"volumes", "mount", "mounts"} {
			for _, text := range stringsIn(in.Task.Config[key]) {
				source, _, _ := strings.Cut(p.scope.Expand(text), ":")
				if found, err := in.Place(source); err == nil && found == place {
					return true
				}
			}
		}
	}
	return false
}

func stringsIn(value any) (texts []string) {
	switch v := value.(type) {
	case string:
		return []string{v}
	case []string:
		return v
	case map[string]any:
		return stringsIn(v["source"])
	case []map[string]any:
		for _, item := range v {
			texts = append(texts, stringsIn(item)...)
		}
	case []any:
		for _, item := range v {
			texts = append(texts, stringsIn(item)...)
		}
	}
	return texts
}
