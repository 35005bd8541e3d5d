package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
)

func (y *yard) pushPrivate() (config string) {
	config = fmt.Sprintf("image = %q\n", y.registry.Push("private:1", registry.Busybox(y.t, registry.Text("mark", "private\n"))))
	y.registry.Protect("private", "me", "sesame")
	return config
}

func TestFailingCredentialHelperNeverStopsAPublicPull(t *testing.T) {
	const helpers = "/run/helpers" // a sealed host has a /run of its own

	onBothBackEnds(t, `auth { helper = "broken" }`, func(y *yard, _ bool) {
		y.Kill()
		testkit.Must(y.t, errors.Join(os.Setenv("PATH", helpers+":"+os.Getenv("PATH")), os.MkdirAll(helpers, 0o755)))
		y.Restart()
		testkit.Must(y.t, os.WriteFile(helpers+"/docker-credential-broken", []byte("#!/bin/sh\necho the token has expired; exit 1"), 0o755))
		y.try("pulls",
			scriptTrial("public", "echo ran", "", "", "ran\n"),
			scriptTrial("private", "true", y.pushPrivate(), "", "Driver Failure", "auth", "docker-credential-broken failed: the token has expired"),
		)
	})
}

func TestCachedPrivateImageNeedsALoginInAnotherNamespace(t *testing.T) {
	onBothBackEnds(t, "", func(y *yard, _ bool) {
		private := y.pushPrivate()
		login := private + "auth {\nusername = \"me\"\npassword = \"${PASSWORD}\"\n}"
		const secret = "template {\ndata = \"PASSWORD=sesame\"\ndestination = \"secrets/env\"\nenv = true\n}"
		y.Must("namespace", "apply", "other")
		run := func(id, namespace, config, blocks string) harness.Result {
			job := fmt.Sprintf("job %q {\nnamespace = %q\ntype = \"batch\"\nreschedule { attempts = 0 }\ngroup \"g\" {\nrestart { attempts = 0 }\n%s}\n}",
				id, namespace, shellTask("main", "docker", "cat /mark", config, blocks))
			return y.Run("job", "run", "-wait", harness.File(y.t, "job.hcl", job))
		}
		for _, c := range []struct {
			id, namespace, config, blocks string
			runs                          bool
		}{
			{"owner", "default", login, secret, true},
			{"neighbour", "default", private, "", true},
			{"stranger", "other", private, "", false},
			{"guesser", "other", login, `env { PASSWORD = "hunter2" }`, false},
			{"guest", "other", login, secret, true},
		} {
			got := run(c.id, c.namespace, c.config, c.blocks)
			if (got.Code == 0) != c.runs || !c.runs && !strings.Contains(got.Output(), "check the image's name") {
				y.t.Errorf("%s: want it to run: %v; got %+v", c.id, c.runs, got)
			}
			if told := got.Output() + y.Log(); strings.Contains(told, "sesame") || strings.Contains(told, "hunter2") {
				y.t.Errorf("%s: a password shows in:\n%s", c.id, told)
			}
		}
	})
}

func TestANamespaceThatIsMadeAgainInheritsNoVolumeOrImage(t *testing.T) {
	onBothBackEnds(t, "volumes { enabled = true }", func(y *yard, _ bool) {
		const volume = "mount {\ntype = \"volume\"\nsource = \"kept\"\ntarget = \"/data\"\n}\n"
		const login = "auth {\nusername = \"me\"\npassword = \"sesame\"\n}"
		private := y.pushPrivate()
		run := func(id, script, config string) harness.Result {
			job := fmt.Sprintf("job %q {\nnamespace = \"team\"\ntype = \"batch\"\nreschedule { attempts = 0 }\ngroup \"g\" {\nrestart { attempts = 0 }\n%s}\n}",
				id, shellTask("main", "docker", script, config, ""))
			return y.Run("job", "run", "-wait", harness.File(y.t, "job.hcl", job))
		}
		for life := range 3 {
			y.Must("namespace", "apply", "team")
			if got := run("stranger", "true", private); got.Code == 0 || !strings.Contains(got.Output(), "check the image's name") {
				y.t.Errorf("life %d has the private image with no login: %+v", life, got)
			}
			if got := run("first", "[ ! -e /data/note ] && touch /data/note", private+volume+login); got.Code != 0 {
				y.t.Errorf("life %d does not start with an empty volume: %+v", life, got)
			}
			y.Must("namespace", "apply", "-description", "changed, not made again", "team")
			if got := run("second", "[ -e /data/note ]", private+volume); got.Code != 0 {
				y.t.Errorf("life %d has lost its own volume or image: %+v", life, got)
			}
			testkit.Eventually(y.t, "the delete", func() error { return y.Try(http.MethodDelete, "/v1/namespace/team", nil, nil) })
		}
	})
}

func TestImageIsCollectedAfterAnAgentRestart(t *testing.T) {
	onBothBackEnds(t, `gc { image_delay = "1s" }`, func(y *yard, engine bool) {
		awaitImages := func(want int) {
			testkit.Eventually(y.t, fmt.Sprint(want, " images"), func() error {
				// The second image adds one layer to the first.
				stored, _ := filepath.Glob(filepath.Join(y.DataDir, "client/containers/images/layers/*"))
				if engine {
					stored = strings.Fields(harness.Must(y.t, "docker", "images", "-q", y.registry.Host+"/*"))
				}
				return harness.Want(len(stored) == want, "there are %v", stored)
			})
		}
		y.submit("job \"box\" {\n" + shellTask("box", "docker", "echo up; exec sleep 600", "", "") + "}")
		y.submit("job \"brief\" {\ntype = \"batch\"\n" + shellTask("box", "docker", "true", fmt.Sprintf("image = %q", y.registry.Push("brief:1", registry.Busybox(y.t, registry.Text("x", "")))), "") + "}")
		alloc := y.WaitRunning("box", 1)[0]
		y.WaitStatus("brief", "complete", 1)
		var before []int
		testkit.Eventually(y.t, "the task's process", func() error {
			before = processesNamed("sleep 600")
			return harness.Want(len(before) == 1, "there are %v", before)
		})
		y.Restart()
		awaitImages(1)
		if after := processesNamed("sleep 600"); fmt.Sprint(after) != fmt.Sprint(before) || y.shell(alloc.ID, "box", "echo ok") != "ok\n" {
			y.t.Fatalf("the running task lost its image or its process: %v, then %v", before, after)
		}
		y.Must("job", "stop", "-detach", "box")
		awaitImages(0)
		var ended nomad.Allocation
		y.Get("/v1/allocation/"+alloc.ID, &ended)
		if logs := y.Logs(alloc.ID, "box", "stdout"); logs != "up\n" || ended.TaskStates["box"].Restarts != 0 {
			y.t.Errorf("after the agent's restart the task has the output %q and %d restarts", logs, ended.TaskStates["box"].Restarts)
		}
	})
}

func TestMisplacedPluginBlockIsNamed(t *testing.T) {
	got := harness.Exec(t, nil, "", harness.Binary(), "config", "validate", harness.File(t, "agent.hcl", "plugin \"docker\" {\n  auth { helper = \"ecr-login\" }\n  config {}\n}"))
	harness.Contains(t, got.Output(), "agent.hcl:2", "auth", "config")
	if got.Code == 0 {
		t.Errorf("the configuration passes: %s", got.Output())
	}
}

func TestPullGoesThroughTheAgentsProxy(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	images := registry.Start(t) // which answers for any host, as a proxy would
	images.Push("team/app:1", registry.Busybox(t))
	y := &yard{t: t, image: "registry.example/team/app:1", Agent: harness.Start(t, harness.Options{
		Env: []string{"HTTP_PROXY=http://" + images.Host, "HTTPS_PROXY=http://" + images.Host, "NO_PROXY=", "no_proxy="}, Config: "plugin \"docker\" {\nconfig { insecure_registries = [\"registry.example\"] }\n}",
	})}
	y.try("proxied", scriptTrial("pull", "echo ran", "", "", "ran\n"))
}

func TestImageStaysWhileItsTaskWaitsToRestart(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{Config: "plugin \"docker\" {\nconfig {\ngc { image_delay = \"1ms\" }\n}\n}"})
	y.submit("job \"failing\" {\n" + shellTask("box", "docker", "exit 1", "", "restart {\ndelay = \"10m\"\nattempts = 1\n}") + "}")
	testkit.Eventually(t, "the task to fail", func() error {
		return harness.Want(strings.Contains(taskEvents(y.Allocs("failing")[0], "box"), "Restarting"), "it has not")
	})
	y.try("brief", scriptTrial("brief", "true", fmt.Sprintf("image = %q", y.registry.Push("brief:1", registry.Busybox(t, registry.Text("x", "")))), "", "Exit Code: 0"))
	y.WaitLog("brief:1")
	if strings.Contains(y.Log(), "busybox:1") {
		t.Errorf("the image is removed:\n%s", y.Log())
	}
}
