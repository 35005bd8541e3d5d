//go:build linux

// Package logforward sends a container's output to syslog or journald.
//
// The output always goes to the task's log files, and is read from there, so a slow or absent receiver never blocks the task.
package logforward

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/syslog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/journal"

	"log/slog"

	"caravan/internal/node/launch"
	"caravan/internal/node/resource/allocdir"
	"caravan/internal/node/resource/network"
	"caravan/internal/spec/driverspec"
)

// Forwards reports whether a type of logging is one that this package sends.
func Forwards(logging string) bool { return logging == "syslog" || logging == "journald" }

// Check finds the faults in a logging block's settings for syslog.
func Check(logging *driverspec.Logging) error {
	_, _, _, err := syslogTarget(logging.Config)
	return err
}

// StoresOnly reports whether a type of logging asks for no more than the task's log files.
func StoresOnly(logging string) bool {
	return slices.Contains([]string{"", "json-file", "local", "k8s-file", "none"}, logging)
}

func syslogTarget(config map[string]string) (protocol, address string, facility syslog.Priority, err error) {
	names := strings.Fields("kern user mail daemon auth syslog lpr news uucp cron authpriv ftp 12 13 14 15 local0 local1 local2 local3 " +
		"local4 local5 local6 local7")
	number := slices.Index(names, cmp.Or(config["syslog-facility"], "daemon"))
	if number < 0 {
		return "", "", 0, fmt.Errorf("syslog-facility %q is not one such as daemon or local0", config["syslog-facility"])
	}
	facility = syslog.Priority(number << 3)
	switch target, err := url.Parse(config["syslog-address"]); {
	case config["syslog-address"] == "":
		return "", "", facility, nil
	case err == nil && (target.Scheme == "tcp" || target.Scheme == "udp"):
		return target.Scheme, net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "514")), facility, nil
	case err == nil && (target.Scheme == "unix" || target.Scheme == "unixgram"):
		return target.Scheme, target.Path, facility, nil
	}
	return "", "", 0, fmt.Errorf("syslog-address %q must begin with udp://, tcp://, unix:// or unixgram://", config["syslog-address"])
}

// position is how far a stream has been forwarded.
type position struct {
	File   int
	Offset int64
}

// Forwarder passes on the output of one run.
type Forwarder struct {
	Run       launch.Run
	Container string
	Logging   *driverspec.Logging
	// From is the network namespace from which to dial, or empty for the host's.
	From string
	// SavedAt is the file that says how far it has come.
	SavedAt string

	positions [2]position    // of stdout and stderr
	syslog    *syslog.Writer // of the node
	receiver  net.Conn       // at syslog-address
}

func (f *Forwarder) prefix(stream int) string {
	return f.Run.Logs.Name + [2]string{".stdout.", ".stderr."}[stream]
}

func (f *Forwarder) open(name string) (*os.File, os.FileInfo, error) {
	return allocdir.Dir(f.Run.Logs.Root).OpenPublic(filepath.Join(f.Run.Logs.Dir, name))
}

// files returns the numbers of a stream's files, in order.
func (f *Forwarder) files(stream int) (numbers []int) {
	dir, _, err := f.open(".")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		if suffix, ok := strings.CutPrefix(name, f.prefix(stream)); ok {
			if n, err := strconv.Atoi(suffix); err == nil {
				numbers = append(numbers, n)
			}
		}
	}
	slices.Sort(numbers)
	return numbers
}

func (f *Forwarder) save() {
	data, _ := json.Marshal(f.positions)
	_ = os.WriteFile(f.SavedAt, data, 0o600) // at worst, lines are sent again
}

// Mark notes where the output of a run that is about to start will begin.
func (f *Forwarder) Mark() {
	for stream := range f.positions {
		if numbers := f.files(stream); len(numbers) > 0 {
			last := numbers[len(numbers)-1]
			if file, info, err := f.open(f.prefix(stream) + strconv.Itoa(last)); err == nil {
				f.positions[stream] = position{last, info.Size()}
				file.Close()
			}
		}
	}
	f.save()
}

// Start passes the output on from where that last stopped. stop waits a moment for the last lines.
func (f *Forwarder) Start(logger *slog.Logger) (stop func()) {
	data, _ := os.ReadFile(f.SavedAt)
	_ = json.Unmarshal(data, &f.positions)
	stopping, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		f.follow(stopping, logger)
	}()
	return func() {
		close(stopping)
		select {
		case <-done:
		case <-time.After(2 * time.Second):
		}
	}
}

func (f *Forwarder) follow(stopping <-chan struct{}, logger *slog.Logger) {
	failing := false
	for last := false; !last; {
		select {
		case <-stopping:
			last = true
		case <-time.After(250 * time.Millisecond):
		}
		err := f.catchUp()
		if err != nil && !failing {
			message := "a task's output is not reaching " + f.Logging.Type + "; it stays in its log files and will follow"
			logger.Warn(message, "task", f.Container, "error", err)
		}
		failing = err != nil
	}
	if f.syslog != nil {
		f.syslog.Close()
	}
	if f.receiver != nil {
		f.receiver.Close()
	}
}

func (f *Forwarder) catchUp() error {
	before := f.positions
	defer func() {
		if f.positions != before {
			f.save()
		}
	}()
	for stream := range f.positions {
		numbers, at := f.files(stream), &f.positions[stream]
		for i, number := range numbers {
			if number > at.File {
				*at = position{File: number}
			}
			if number == at.File {
				if err := f.sendFile(stream, at, i < len(numbers)-1); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// sendFile sends a file's lines from a position on. Unless the file is complete, half a line waits.
func (f *Forwarder) sendFile(stream int, at *position, complete bool) error {
	file, _, err := f.open(f.prefix(stream) + strconv.Itoa(at.File))
	if err != nil {
		return err
	}
	defer file.Close()
	buffer := make([]byte, 16<<10)
	for {
		n, err := file.ReadAt(buffer, at.Offset)
		if err != nil && err != io.EOF {
			return err
		}
		whole := buffer[:bytes.LastIndexByte(buffer[:n], '\n')+1]
		if len(whole) == 0 && (complete || n == len(buffer)) {
			whole = buffer[:n]
		}
		if len(whole) == 0 {
			return nil
		}
		for line := range bytes.Lines(whole) {
			if err := f.send(stream, string(bytes.TrimRight(line, "\r\n"))); err != nil {
				return err
			}
			at.Offset += int64(len(line))
		}
	}
}

func (f *Forwarder) send(stream int, line string) error {
	config := f.Logging.Config
	if f.Logging.Type == "journald" {
		return journal.Send(line, [2]journal.Priority{journal.PriInfo, journal.PriErr}[stream], map[string]string{
			"SYSLOG_IDENTIFIER": config["tag"], "CONTAINER_TAG": config["tag"], "CONTAINER_NAME": f.Container,
			"COM_HASHICORP_NOMAD_ALLOC_ID": f.Run.AllocID, "COM_HASHICORP_NOMAD_JOB_NAME": f.Run.JobName,
			"COM_HASHICORP_NOMAD_TASK_NAME": f.Run.Task,
		})
	}
	protocol, address, facility, err := syslogTarget(config)
	if err != nil {
		return err
	}
	if protocol != "" {
		return f.sendTo(protocol, address, facility|[2]syslog.Priority{syslog.LOG_INFO, syslog.LOG_ERR}[stream], line)
	}
	if f.syslog == nil {
		f.syslog, err = syslog.New(facility, config["tag"])
		if err != nil {
			return err
		}
	}
	if stream == 0 {
		return f.syslog.Info(line)
	}
	return f.syslog.Err(line)
}

// sendTo writes as log/syslog does, which cannot be told to dial from the task's network.
func (f *Forwarder) sendTo(protocol, address string, priority syslog.Priority, line string) (err error) {
	const timeLimit = 10 * time.Second
	if f.receiver == nil {
		ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
		defer cancel()
		f.receiver, err = network.Dial(ctx, f.From, protocol, address)
		if err != nil {
			return err
		}
	}
	hostname, _ := os.Hostname()
	_ = f.receiver.SetWriteDeadline(time.Now().Add(timeLimit))
	_, err = fmt.Fprintf(f.receiver, "<%d>%s %s %s[%d]: %s\n", priority, time.Now().Format(time.RFC3339), hostname,
		f.Logging.Config["tag"], os.Getpid(), line)
	if err != nil {
		f.receiver.Close()
		f.receiver = nil
	}
	return err
}
