//go:build long

package node

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/node/resource/network"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

// Each side is timed from the request to the container's first command, which
// writes to a pipe. Both have the image, a bridge, a mapped port, a volume and a memory limit.
func TestAContainerStartBesideDockerRun(t *testing.T) {
	sealed.Need(t, "dockerd", "docker")
	if !sealed.Enter(t) {
		return
	}
	image, shared := registry.Start(t).Push("busybox:1", registry.Busybox(t)), harness.Dir(t)
	testkit.Must(t, syscall.Mkfifo(shared+"/pipe", 0o666))
	pipe, err := os.OpenFile(shared+"/pipe", os.O_RDWR, 0)
	testkit.Must(t, err)
	lines := bufio.NewScanner(pipe)
	firstCommand := func(began time.Time, name string) time.Duration {
		testkit.Must(t, pipe.SetReadDeadline(time.Now().Add(testkit.Patience)))
		if !lines.Scan() || lines.Text() != name {
			t.Fatalf("%s reported %q: %v", name, lines.Text(), lines.Err())
		}
		return time.Since(began)
	}
	harness.Spawn(t, nil, "dockerd", "--data-root", filepath.Join(harness.Dir(t), "docker"))
	testkit.Eventually(t, "dockerd", func() error { return exec.Command("docker", "pull", image).Run() })
	agent := harness.Start(t, harness.Options{Config: "plugin \"docker\" {\nconfig {\nvolumes { enabled = true }\n}\n}"})
	job, err := agent.API().Jobs().ParseHCL(fmt.Sprintf(`job "start" {
		type = "batch"
		group "g" {
			network {
				port "http" { to = 80 }
			}
			task "t" {
				driver = "docker"
				config {
					image   = %q
					args    = ["sh", "-c", "echo $NOMAD_JOB_ID >/shared/pipe"]
					ports   = ["http"]
					volumes = ["%s:/shared"]
				}
				resources { memory = 32 }
			}
		}
	}`, image, shared), true)
	testkit.Must(t, err)

	var ours, theirs []time.Duration
	for i := range scaled(30) + 1 {
		name := fmt.Sprint("start", i)
		job.ID, job.Name = &name, &name
		began := time.Now()
		agent.Put("/v1/jobs", nomad.JobRegisterRequest{Job: job}, nil)
		ours = append(ours, firstCommand(began, name))
		awaitCount(t, agent, name, "Complete", 1)

		docker := exec.Command("docker", "run", "--rm", "-p", "80", "-m", "32m", "-v", shared+":/shared", image, "sh", "-c", "echo "+name+" >/shared/pipe")
		began = time.Now()
		testkit.Must(t, docker.Start())
		theirs = append(theirs, firstCommand(began, name))
		testkit.Must(t, docker.Wait())
	}
	ours, theirs = ours[1:], theirs[1:] // the first pulled the image
	t.Logf("to the first command, median of %d: a job submitted %s, docker run %s: %.1f times as fast",
		len(ours), median(ours), median(theirs), float64(median(theirs))/float64(median(ours)))
}

// The cost is that of all Caravan's processes, beside as many allocations with a plain service.
func TestAnIdleAllocationInTheMesh(t *testing.T) {
	sealed.Need(t, "busybox")
	if !sealed.Enter(t) {
		return
	}
	count, agent := scaled(200), harness.Start(t, harness.Options{Config: oversizedNode})
	settled := func() float64 {
		time.Sleep(3 * time.Second) // the agent gives memory back once it is idle
		return overheadMiB()
	}
	add := func(id string, count int, connect string) (kibEach float64) {
		before := settled()
		agent.Submit(service(id, count, fmt.Sprintf("network { mode = \"bridge\" }\nservice {\nname = \"%s-${NOMAD_ALLOC_INDEX}\"\nport = 80\naddress_mode = \"alloc\"\n%s\n}\n%s", id, connect, shell("exec sleep 86400", ""))))
		awaitCount(t, agent, id, "Running", count)
		return 1024 * (settled() - before) / float64(count)
	}
	const connect = "connect {\nsidecar_service {\nproxy {\nupstreams {\ndestination_name = \"late\"\nlocal_bind_port = 7000\n}\n}\n}\n}"
	add("first", 1, connect)
	plain := add("plain", count, "")
	t.Logf("for each of %d allocations: %.0f KiB in the mesh, %.0f KiB outside it", count, add("meshed", count, connect), plain)

	dial := func(allocID string) (conn net.Conn, err error) {
		err = network.Inside(filepath.Join(agent.DataDir, "client/network", allocID+".ns"), func() error {
			conn, err = net.Dial("tcp", "127.0.0.1:7000")
			return err
		})
		return conn, err
	}
	// The relay reads its allocations in the order of their IDs.
	last := slices.MaxFunc(agent.WaitRunning("meshed", count), func(a, b *nomad.AllocationListStub) int { return strings.Compare(a.ID, b.ID) })
	began := time.Now()
	agent.Submit(service("late", 1, "network { mode = \"bridge\" }\nservice {\nname = \"late\"\nport = 80\nconnect {\nsidecar_service {}\n}\n}\n"+shell("exec busybox nc -ll -p 80 -e echo hello", "")))
	testkit.Eventually(t, "the new instance", func() error {
		conn, err := dial(last.ID)
		testkit.Must(t, err)
		defer conn.Close()
		_, err = conn.Read(make([]byte, 1))
		return err
	})
	t.Logf("a new instance answers through the mesh %s after its job was submitted", time.Since(began).Round(time.Millisecond))

	relay := func() (pid int) {
		for _, folder := range ownProcesses() {
			if name, _ := os.ReadFile(folder + "/comm"); strings.TrimSpace(string(name)) == "caravan-relay" {
				_, _ = fmt.Sscan(filepath.Base(folder), &pid)
			}
		}
		return pid
	}
	old, began := relay(), time.Now()
	testkit.Must(t, syscall.Kill(old, syscall.SIGKILL))
	testkit.Eventually(t, "the next relay", func() error {
		if pid := relay(); pid == old || pid == 0 {
			return errors.New("there is none")
		}
		_, err := dial(last.ID)
		return err
	})
	t.Logf("a killed relay listens for them all again after %s", time.Since(began).Round(time.Millisecond))
}
