package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// patience bounds every wait.
const patience = 5 * time.Minute

const serverConfig = `
bind_addr    = "127.0.0.1"
enable_debug = true
advertise {
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}
server {
  enabled          = true
  bootstrap_expect = 1
}`

// cluster is a server and its simulators. Its methods panic on failure.
type cluster struct {
	binary, dir string
	server      *process
	processes   []*process
	failure     atomic.Pointer[any]
}

type process struct{ *exec.Cmd }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCluster(binary string) *cluster {
	return &cluster{binary: binary, dir: must(os.MkdirTemp("", "caravan-scale"))}
}

func (c *cluster) start(args ...string) *process {
	p := &process{exec.Command(c.binary, args...)}
	output := must(os.Create(filepath.Join(c.dir, fmt.Sprintf("%d-%s.log", len(c.processes), args[0]))))
	defer output.Close()
	p.Stdout, p.Stderr = output, output
	c.processes = append(c.processes, must(p, p.Start()))
	return p
}

func (c *cluster) stop() {
	for _, p := range c.processes {
		p.kill()
	}
}

func (p *process) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

func (p *process) cpu() time.Duration {
	stat := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Process.Pid))))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	return time.Duration(must(strconv.Atoi(fields[11]))+must(strconv.Atoi(fields[12]))) * 10 * time.Millisecond
}

// memory returns a figure of /proc/PID/status in bytes.
func (p *process) memory(name string) float64 {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid)))), name+":")
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) * 1024
}

func (c *cluster) startServer() {
	file := filepath.Join(c.dir, "server.hcl")
	must(0, os.WriteFile(file, []byte(serverConfig), 0o600))
	c.server = c.start("agent", "-config", file, "-data-dir", filepath.Join(c.dir, "data"))
	c.await("the server", func() bool {
		answer, err := http.Get("http://127.0.0.1:4646/v1/namespace/default")
		return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
	})
}

// simulate adds nodes that each have room for 125 allocations.
func (c *cluster) simulate(nodes int) *process {
	return c.start("simulate", "-servers", "127.0.0.1:4647", "-nodes", strconv.Itoa(nodes), "-cpu", "12500", "-memory", "16384", "-racks", "20")
}

// background keeps a goroutine's failure for the next check.
func (c *cluster) background(work func()) {
	defer func() {
		if r := recover(); r != nil {
			c.failure.CompareAndSwap(nil, &r)
		}
	}()
	work()
}

func (c *cluster) check() {
	if failure := c.failure.Load(); failure != nil {
		panic(*failure)
	}
}

func (c *cluster) await(what string, holds func() bool) {
	for began := time.Now(); !holds(); time.Sleep(min(time.Second, 10*time.Millisecond+time.Since(began)/20)) {
		if c.check(); time.Since(began) > patience {
			panic("gave up waiting for " + what)
		}
	}
}

func (c *cluster) request(method, path string, body any) io.ReadCloser {
	request := must(http.NewRequest(method, "http://127.0.0.1:4646"+path, bytes.NewReader(must(json.Marshal(body)))))
	answer := must((&http.Client{Timeout: patience}).Do(request))
	if answer.StatusCode != http.StatusOK {
		panic(fmt.Sprintf("%s %s: %s: %s", method, path, answer.Status, must(io.ReadAll(answer.Body))))
	}
	return answer.Body
}

func get[T any](c *cluster, path string) (value T) {
	body := c.request("GET", path, nil)
	defer body.Close()
	must(0, json.NewDecoder(body).Decode(&value))
	return value
}

func (c *cluster) register(id, kind string, count int) {
	type object = map[string]any
	task := object{"Name": "task", "Driver": "raw_exec", "Config": object{"command": "/bin/true"},
		"Resources": object{"CPU": 100, "MemoryMB": 128}, "LogConfig": object{"MaxFiles": 1, "MaxFileSizeMB": 1}}
	group := object{"Name": "group", "Count": count, "EphemeralDisk": object{"SizeMB": 10}, "Tasks": []object{task}}
	body := c.request("PUT", "/v1/jobs", object{"Job": object{"ID": id, "Type": kind, "TaskGroups": []object{group}}})
	must(io.Copy(io.Discard, body))
	_ = body.Close()
}

type counts struct{ Starting, Running, Lost int }

// counts adds up the allocations of the large jobs.
func (c *cluster) counts() (sum counts) {
	type job struct {
		JobSummary struct{ Summary map[string]counts }
	}
	for _, j := range get[[]job](c, "/v1/jobs?prefix=job") {
		n := j.JobSummary.Summary["group"]
		sum = counts{sum.Starting + n.Starting, sum.Running + n.Running, sum.Lost + n.Lost}
	}
	return sum
}

func (c *cluster) nodesWith(status string) (n int) {
	for _, node := range get[[]struct{ Status string }](c, "/v1/nodes") {
		if node.Status == status {
			n++
		}
	}
	return n
}
