//go:build linux

package isolated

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
	"unicode"

	"github.com/coreos/go-systemd/v22/journal"

	"caravan/internal/node/launch"
	"caravan/internal/node/resource/allocdir"
	"caravan/internal/node/resource/network"
	"caravan/internal/spec/driverspec"
)

// A task's output always goes to its log files. For syslog and journald the agent
// then reads it from there, so a slow or absent receiver never blocks the task.

func forwards(logging string) bool { return logging == "syslog" || logging == "journald" }

func storesOnly(logging string) bool {
	return slices.Contains([]string{"", "json-file", "local", "k8s-file", "none"}, logging)
}

// forwarding checks the task's logging block, and keeps only what is needed of it.
func (t *imageTask) forwarding() (*driverspec.Logging, error) {
	name, given := containerName(t.launch.Run), t.Logging.Config
	tag := strings.NewReplacer("{{.Name}}", name, "{{.ID}}", t.launch.AllocID[:8], "{{.FullID}}", t.launch.AllocID, "{{.ImageName}}", t.Image, "{{.DaemonName}}", "caravan").
		Replace(strings.NewReplacer("{{ ", "{{", " }}", "}}").Replace(cmp.Or(given["tag"], name)))
	logging := &driverspec.Logging{Type: t.Logging.Type, Config: map[string]string{
		"tag": tag, "syslog-address": given["syslog-address"], "syslog-facility": given["syslog-facility"],
	}}
	_, _, _, err := syslogTarget(logging.Config)
	if strings.ContainsFunc(tag, unicode.IsControl) {
		err = fmt.Errorf("the logging tag %q has a line break or another control character", tag)
	}
	if t.launch.Logs.Name == "" {
		err = fmt.Errorf("logging type %s reads the task's log files; remove disabled = true from its logs block", logging.Type)
	}
	return logging, err
}

func syslogTarget(config map[string]string) (protocol, address string, facility syslog.Priority, err error) {
	names := strings.Fields("kern user mail daemon auth syslog lpr news uucp cron authpriv ftp 12 13 14 15 local0 local1 local2 local3 local4 local5 local6 local7")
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

type forwarder struct {
	record    *record
	run       launch.Run
	savedAt   string
	positions [2]position    // of stdout and stderr
	syslog    *syslog.Writer // of the node
	receiver  net.Conn       // at syslog-address
}

func (r *Runtime) newForwarder(rec *record, run launch.Run) *forwarder {
	return &forwarder{record: rec, run: run, savedAt: filepath.Join(r.runDir(rec.ID), "forwarded.json")}
}

func (f *forwarder) prefix(stream int) string {
	return f.run.Logs.Name + [2]string{".stdout.", ".stderr."}[stream]
}

func (f *forwarder) open(name string) (*os.File, os.FileInfo, error) {
	return allocdir.Dir(f.run.Logs.Root).OpenPublic(filepath.Join(f.run.Logs.Dir, name))
}

// files returns the numbers of a stream's files, in order.
func (f *forwarder) files(stream int) (numbers []int) {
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

func (f *forwarder) save() {
	data, _ := json.Marshal(f.positions)
	_ = os.WriteFile(f.savedAt, data, 0o600) // at worst, lines are sent again
}

// markLogs notes where the output of a run that is about to start will begin.
func (r *Runtime) markLogs(rec *record, run launch.Run) {
	if rec.Forward == nil {
		return
	}
	f := r.newForwarder(rec, run)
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

// forward passes a run's output on from where that last stopped, until stopForwarding.
func (r *Runtime) forward(rec *record, run launch.Run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if rec.Forward == nil || r.forwarders[rec.ID] != nil {
		return
	}
	f := r.newForwarder(rec, run)
	data, _ := os.ReadFile(f.savedAt)
	_ = json.Unmarshal(data, &f.positions)
	stop, done := make(chan struct{}), make(chan struct{})
	r.forwarders[rec.ID] = func() {
		close(stop)
		select {
		case <-done:
		case <-time.After(2 * time.Second):
		}
	}
	go func() {
		defer close(done)
		failing := false
		for last := false; !last; {
			select {
			case <-stop:
				last = true
			case <-time.After(250 * time.Millisecond):
			}
			err := f.catchUp()
			if err != nil && !failing {
				r.Logger.Warn("a task's output is not reaching "+rec.Forward.Type+"; it stays in its log files and will follow", "task", rec.Name, "error", err)
			}
			failing = err != nil
		}
		if f.syslog != nil {
			f.syslog.Close()
		}
		if f.receiver != nil {
			f.receiver.Close()
		}
	}()
}

func (r *Runtime) stopForwarding(id string) {
	r.mu.Lock()
	stop := r.forwarders[id]
	delete(r.forwarders, id)
	r.mu.Unlock()
	if stop != nil {
		stop()
	}
}

func (f *forwarder) catchUp() error {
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
func (f *forwarder) sendFile(stream int, at *position, complete bool) error {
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

func (f *forwarder) send(stream int, line string) error {
	config := f.record.Forward.Config
	if f.record.Forward.Type == "journald" {
		return journal.Send(line, [2]journal.Priority{journal.PriInfo, journal.PriErr}[stream], map[string]string{
			"SYSLOG_IDENTIFIER": config["tag"], "CONTAINER_TAG": config["tag"], "CONTAINER_NAME": f.record.Name,
			"COM_HASHICORP_NOMAD_ALLOC_ID": f.run.AllocID, "COM_HASHICORP_NOMAD_JOB_NAME": f.run.JobName, "COM_HASHICORP_NOMAD_TASK_NAME": f.run.Task,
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
		if f.syslog, err = syslog.New(facility, config["tag"]); err != nil {
			return err
		}
	}
	if stream == 0 {
		return f.syslog.Info(line)
	}
	return f.syslog.Err(line)
}

// sendTo writes as log/syslog does, which cannot be told to dial from the task's network.
func (f *forwarder) sendTo(protocol, address string, priority syslog.Priority, line string) (err error) {
	const patience = 10 * time.Second
	if f.receiver == nil {
		from := ""
		if f.record.ForwardsAsTask {
			from = f.record.Network.NamespacePath
		}
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if f.receiver, err = network.Dial(ctx, from, protocol, address); err != nil {
			return err
		}
	}
	hostname, _ := os.Hostname()
	_ = f.receiver.SetWriteDeadline(time.Now().Add(patience))
	_, err = fmt.Fprintf(f.receiver, "<%d>%s %s %s[%d]: %s\n", priority, time.Now().Format(time.RFC3339), hostname, f.record.Forward.Config["tag"], os.Getpid(), line)
	if err != nil {
		f.receiver.Close()
		f.receiver = nil
	}
	return err
}
