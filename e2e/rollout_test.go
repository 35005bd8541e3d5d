package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/model"
	"caravan/internal/testkit"
)

// site is a web service that serves its version at /, and at /INDEX.html.
type site struct {
	version, path string
	count, canary int
	deadline      time.Duration
	// failFast ends the rollout at the first unhealthy allocation, and not at a deadline of its own.
	failFast bool
}

const siteShutdownDelay = time.Second

func siteJob(s site) string {
	progress := s.deadline + time.Second
	if s.failFast {
		progress = 0
	}
	return fmt.Sprintf(`
job "site" {
  group "web" {
    count          = %d
    shutdown_delay = "%s"
    update {
      max_parallel      = 2
      canary            = %d
      auto_revert       = true
      min_healthy_time  = "100ms"
      healthy_deadline  = "%s"
      progress_deadline = "%s"
    }
    migrate { min_healthy_time = "100ms" }
    network {
      port "http" {}
    }
    service {
      name     = "site"
      provider = "nomad"
      port     = "http"
      check {
        name     = "front-page"
        type     = "http"
        path     = %q
        interval = "1s"
        timeout  = "10s"
      }
    }
    task "httpd" {
      driver       = "raw_exec"
      kill_timeout = "1s"
      config {
        command = "/bin/sh"
        args    = ["-c", "cd local; printf %s | tee index.html >$NOMAD_ALLOC_INDEX.html; exec busybox httpd -f -p $NOMAD_PORT_http"]
      }
      resources {
        cpu    = 10
        memory = 32
      }
    }
  }
}`, s.count, siteShutdownDelay, s.canary, s.deadline, progress, s.path, s.version)
}

// visitors keep asking each passing instance of the site for its page.
type visitors struct {
	mu       sync.Mutex
	served   map[string]int // by version
	failures []error
}

func (v *visitors) visit(ctx context.Context, agent *harness.Agent) {
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	for turn := 0; ctx.Err() == nil && turn < 20000; turn++ {
		var instances []model.ServiceRegistration
		var page []byte
		asked := time.Now()
		err := agent.Try("GET", "/v1/service/site?passing=true", nil, &instances)
		if err == nil {
			err = harness.Want(len(instances) > 0, "no instance is passing")
		}
		if err == nil {
			instance := instances[turn%len(instances)]
			var answer *http.Response
			answer, err = client.Get("http://" + net.JoinHostPort(instance.Address, strconv.Itoa(instance.Port)))
			if err == nil {
				page, err = io.ReadAll(answer.Body)
				_ = answer.Body.Close()
			}
			// An instance is promised for only the shutdown_delay after it was listed, and this visit stalled for longer.
			if err != nil && !os.IsTimeout(err) && time.Since(asked) > siteShutdownDelay {
				continue
			}
		}
		v.mu.Lock()
		v.served[string(page)]++
		if err != nil {
			v.failures = append(v.failures, err)
		}
		v.mu.Unlock()
		time.Sleep(20 * time.Millisecond) // the pace of the load
	}
}

func TestNoRequestFailsThroughUpdatesARevertAndADrain(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{ServerOnly: true})
	for range 3 {
		harness.Start(t, harness.Options{ClientOnly: true, Join: []*harness.Agent{server}})
	}
	file := func(s site) string {
		s.count = 3
		return harness.File(t, "site.hcl", siteJob(s))
	}
	latest := func(what string, holds func(*nomad.Deployment) bool) {
		t.Helper()
		testkit.Eventually(t, what, func() error {
			var d nomad.Deployment
			server.Get("/v1/job/site/deployment", &d)
			return harness.Want(holds(&d), "version %d: %s", d.JobVersion, d.StatusDescription)
		})
	}
	server.Nomad("job", "run", file(site{version: "v0", path: "/", deadline: time.Minute}))

	load := &visitors{served: map[string]int{}}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { load.visit(ctx, server) })
	defer running.Wait()
	defer stop()

	harness.Contains(t, server.Nomad("job", "run", file(site{version: "v1", path: "/", deadline: time.Minute})), "successful")

	server.Nomad("job", "run", "-detach", file(site{version: "v2", path: "/", canary: 1, deadline: time.Minute}))
	latest("a healthy canary", func(d *nomad.Deployment) bool { return d.JobVersion == 2 && d.TaskGroups["web"].HealthyAllocs == 1 })
	server.Nomad("job", "promote", "-detach", "site")
	latest("the promotion", func(d *nomad.Deployment) bool { return d.Status == "successful" })

	bad := harness.Exec(t, server.Env(), "", "nomad", "job", "run", file(site{version: "bad", path: "/missing", deadline: 3 * time.Second, failFast: true}))
	harness.Contains(t, bad.Output(), "rolling back to job version 2")
	if bad.Code != 1 {
		t.Errorf("the bad version's run ended with %d, want 1", bad.Code)
	}
	harness.Contains(t, server.Run("why", "site").Output(), "/missing", "404")
	latest("the revert", func(d *nomad.Deployment) bool { return d.JobVersion == 4 && d.Status == "successful" })

	drained := server.WaitRunning("site", 3)[0].NodeID
	harness.Contains(t, server.Nomad("node", "drain", "-enable", "-yes", drained), "Drain complete")
	for _, alloc := range server.WaitRunning("site", 3) {
		if alloc.NodeID == drained {
			t.Errorf("%s is still on the drained node", alloc.Name)
		}
	}

	stop()
	running.Wait()
	if len(load.failures) > 0 {
		t.Errorf("%d requests failed, the first with: %v", len(load.failures), load.failures[0])
	}
	if load.served["v0"] == 0 || load.served["v1"] == 0 || load.served["v2"] == 0 || load.served["bad"] > 0 {
		t.Errorf("the versions served are %v", load.served)
	}
}
