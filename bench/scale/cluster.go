package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const api = "http://127.0.0.1:4646"

// patience bounds every wait.
const patience = 5 * time.Minute

// serverConfig takes the server's number from 1, and the number of servers.
const serverConfig = `
name         = "server%[1]d"
bind_addr    = "127.0.0.%[1]d"
enable_debug = true
advertise {
  http = "127.0.0.%[1]d"
  rpc  = "127.0.0.%[1]d"
  serf = "127.0.0.%[1]d"
}
server {
  enabled          = true
  bootstrap_expect = %[2]d
  retry_join       = ["127.0.0.1"]
  retry_interval   = "1s"
}`

// cluster is servers and their simulators. Its methods panic on failure.
type cluster struct {
	binary, dir string
	servers     []*process
	processes   []*process
	failure     atomic.Pointer[any]
	// plain jobs have no service. With containers, they have a container as their task.
	plain, containers bool
}

type process struct{ *exec.Cmd }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCluster(binary string, servers int) *cluster {
	return &cluster{binary: binary, dir: must(os.MkdirTemp("", "caravan-scale")), servers: make([]*process, servers)}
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

func (c *cluster) startServer(i int) {
	dir := filepath.Join(c.dir, fmt.Sprint("server", i+1))
	must(0, os.WriteFile(dir+".hcl", fmt.Appendf(nil, serverConfig, i+1, len(c.servers)), 0o600))
	c.servers[i] = c.start("agent", "-config", dir+".hcl", "-data-dir", dir)
}

func (c *cluster) awaitServers() {
	c.await("the servers", func() bool {
		answer, err := http.Get(api + "/v1/namespace/default")
		return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
	})
}

func (c *cluster) leader() *process {
	leader := netip.MustParseAddrPort(get[string](c, "/v1/status/leader"))
	return c.servers[leader.Addr().As4()[3]-1]
}

// cpu adds up the time of all servers.
func (c *cluster) cpu() (sum time.Duration) {
	for _, server := range c.servers {
		sum += server.cpu()
	}
	return sum
}

// simulate adds nodes that each have room for 125 allocations.
func (c *cluster) simulate(nodes int) *process {
	var addresses []string
	for i := range c.servers {
		addresses = append(addresses, fmt.Sprint("127.0.0.", i+1))
	}
	return c.start("simulate", "-servers", strings.Join(addresses, ","), "-nodes", strconv.Itoa(nodes),
		"-cpu", "12500", "-memory", "16384", "-racks", "20")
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
		c.check()
		if time.Since(began) > patience {
			panic("gave up waiting for " + what)
		}
	}
}

func (c *cluster) request(method, path string, body any) io.ReadCloser {
	request := must(http.NewRequest(method, api+path, bytes.NewReader(must(json.Marshal(body)))))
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

func (c *cluster) put(path string, body any) {
	answer := c.request("PUT", path, body)
	must(io.Copy(io.Discard, answer))
	_ = answer.Close()
}

// watch follows a route by blocking queries until ctx ends.
func (c *cluster) watch(ctx context.Context, path string) {
	for index := "0"; ; {
		answer, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, "GET", api+path+"?index="+index, nil)))
		if ctx.Err() != nil {
			return
		}
		if must(answer, err).StatusCode != http.StatusOK {
			panic("GET " + path + ": " + answer.Status)
		}
		_, _ = io.Copy(io.Discard, answer.Body)
		_ = answer.Body.Close()
		index = answer.Header.Get("X-Nomad-Index")
	}
}

func (c *cluster) register(id, kind string, count int) {
	type object = map[string]any
	task := object{"Name": "task", "Driver": "raw_exec", "Config": object{"command": "/bin/true"},
		"Resources": object{"CPU": 100, "MemoryMB": 128}, "LogConfig": object{"MaxFiles": 1, "MaxFileSizeMB": 1}}
	group := object{"Name": "group", "Count": count, "EphemeralDisk": object{"SizeMB": 10}, "Tasks": []object{task}}
	if !c.plain {
		check := object{"Name": "alive", "Type": "http", "Path": "/", "Interval": 10 * time.Second, "Timeout": 2 * time.Second}
		group["Networks"] = []object{{"DynamicPorts": []object{{"Label": "http"}}}}
		group["Services"] = []object{{"Name": id, "Provider": "nomad", "PortLabel": "http", "Checks": []object{check}}}
	}
	if c.containers {
		task["Driver"], task["Config"], task["Identity"] = "docker", object{"image": "app:1"}, object{"Env": true}
	}
	c.put("/v1/jobs", object{"Job": object{"ID": id, "Type": kind, "TaskGroups": []object{group}}})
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
