package jobspec

import (
	"context"
	"errors"
	"fmt"
	"time"

	"caravan/internal/base/sandbox"
	"caravan/internal/model"
	"caravan/internal/spec/compose"
	"caravan/internal/spec/driverspec"
	"caravan/internal/spec/syntax"
)

var role = sandbox.Role{Name: "caravan-parse", Memory: 512 << 20, CPU: 5 * time.Second}

// Reader reads job files in child processes, since a small file can expand without end.
type Reader struct{ pool sandbox.Pool }

// NewReader returns a reader. It starts no process before the first file.
func (Readers) NewReader() *Reader { return &Reader{sandbox.Pool{Role: role}} }

// Close ends its idle processes.
func (r *Reader) Close() { r.pool.Close() }

// Reading is a job file that parsed, and what its check found.
type Reading struct {
	// Job is as written, before SetDefaults.
	Job        *model.Job
	Submission *model.JobSubmission
	// Errors would keep the job from running, and Warnings are merely doubtful.
	Errors, Warnings syntax.Problems
	// Compose is nil unless the file was a Compose project.
	Compose *compose.Needs
}

type request struct {
	Source Source
	// Layout asks for the text laid out, and not for a job.
	Layout bool
}

// message is what a child sends: any number of places that it has come to, and then the outcome.
type message struct {
	At      *syntax.Pos
	Reading Reading
	Text    []byte
	Refusal syntax.Problems
}

// Readers makes readers. Only Serve gives one, since a child must know the drivers before it is started.
type Readers struct{}

// Serve never returns in a reader's child, which checks jobs against those drivers. It is for a package's variable.
func Serve(drivers driverspec.Set) Readers {
	role.Serve(func(conn *sandbox.Conn) error {
		var r request
		if err := conn.Receive(&r); err != nil {
			return err
		}
		r.Source.evaluating = func(at syntax.Pos) { _ = conn.Send(message{At: &at}) }
		return conn.Send(r.answer(drivers))
	})
	return Readers{}
}

func (r request) answer(drivers driverspec.Set) (m message) {
	if r.Layout {
		m.Text, m.Refusal = formatText(r.Source.Name, r.Source.Text)
		return m
	}
	if r.Source.isCompose() {
		m.Reading, m.Refusal = readCompose(r.Source, drivers)
	} else {
		m.Reading, m.Refusal = read(r.Source, drivers)
	}
	return m
}

func read(source Source, drivers driverspec.Set) (reading Reading, refusal syntax.Problems) {
	file, err := parse(source, drivers)
	if err != nil {
		refusal, _ = errors.AsType[syntax.Problems](err)
		return reading, refusal
	}
	reading = Reading{Job: model.Copy(file.Job), Submission: file.Submission}
	reading.Errors, reading.Warnings = file.Check(drivers)
	return reading, nil
}

// Read is Parse and Check, within limits. The error of a faulty file is a syntax.Problems.
func (r *Reader) Read(ctx context.Context, owner sandbox.Owner, source Source) (*Reading, error) {
	m, err := r.ask(ctx, owner, request{Source: source})
	if err != nil {
		return nil, err
	}
	return &m.Reading, nil
}

// Format lays out a job or configuration file. Only white space between tokens changes, in either dialect.
func (r *Reader) Format(ctx context.Context, name string, text []byte) ([]byte, error) {
	m, err := r.ask(ctx, sandbox.Owner{}, request{Source: Source{Name: name, Text: text}, Layout: true})
	return m.Text, err
}

func (r *Reader) ask(ctx context.Context, owner sandbox.Owner, asked request) (last message, err error) {
	at := syntax.Pos{File: asked.Source.Name}
	err = r.pool.Run(ctx, owner, func(conn *sandbox.Conn) error {
		err := conn.Send(asked)
		for err == nil {
			last = message{}
			err = conn.Receive(&last)
			if err != nil || last.At == nil {
				break
			}
			at = *last.At
		}
		return err
	})
	if limit, ok := errors.AsType[*sandbox.LimitError](err); ok {
		text := fmt.Sprintf("the file %s; look for a loop, function or dynamic block that makes far more than was meant", limit)
		return last, syntax.Problems{{Pos: at, Message: text}}
	}
	if err != nil {
		return last, err
	}
	return last, last.Refusal.Err()
}
