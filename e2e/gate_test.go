package e2e

import (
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

// member returns the yard as a token sees it that may write to the default namespace, and has more capabilities there.
func (y *yard) member(name string, capabilities ...string) *yard {
	rules := `namespace "default" { policy = "write" }`
	if len(capabilities) > 0 {
		rules += fmt.Sprintf("\nnamespace \"default\" { capabilities = [%q] }", strings.Join(capabilities, `", "`))
	}
	y.Put("/v1/acl/policy/"+name, nomad.ACLPolicy{Name: name, Rules: rules}, nil)
	var token nomad.ACLToken
	y.Put("/v1/acl/token", nomad.ACLToken{Type: "client", Policies: []string{name}}, &token)
	other := *y
	other.Agent = y.As(token.SecretID)
	return &other
}

// refuses checks that a command fails, and prints each text.
func (y *yard) refuses(want []string, args ...string) {
	y.t.Helper()
	got := y.Run(args...)
	if got.Code == 0 {
		y.t.Fatalf("%v succeeded: %s", args, got.Output())
	}
	harness.Contains(y.t, got.Output(), want...)
}

func (y *yard) refusesJob(job string, want ...string) {
	y.t.Helper()
	y.refuses(want, "job", "run", "-detach", harness.File(y.t, "job.hcl", strings.ReplaceAll(job, "IMAGE", y.image)))
}

func hostMarker(t *testing.T) (dir string) {
	return filepath.Dir(harness.File(t, "marker", "of the host\n"))
}

// markerReader is a podman task that prints the marker in a folder.
func markerReader(source, then, blocks string) string {
	return shellTask("main", "podman", "cat /m/marker"+then, `volumes = ["`+source+`:/m"]`, blocks)
}

func TestReachingTheHostNeedsTheCapability(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	dir := hostMarker(t)
	admin := newYard(t, harness.Options{Config: withACLs})
	admin.Bootstrap()
	team, trusted := admin.member("team"), admin.member("trusted", "host-access")
	for setting, task := range map[string]string{
		"the host path " + dir: markerReader(dir, "", ""),
		"devices":              shellTask("main", "docker", "true", `devices = [{ host_path = "/dev/zero" }]`, ""),
		"seccomp=unconfined":   shellTask("main", "docker", "true", `security_opt = ["seccomp=unconfined"]`, ""),
		"the host's loopback":  shellTask("main", "docker", "true", "", `artifact { source = "http://`+admin.registry.Host+`/file" }`),
		`pid_mode = "host"`:    shellTask("main", "exec", "true", `pid_mode = "host"`, ""),
	} {
		team.refusesJob(groupJob("refused", "batch", task), "403", setting, "host-access")
		job, err := team.API().Jobs().ParseHCL(groupJob("refused", "batch", task), false)
		testkit.Must(t, err)
		verdict, _, err := team.API().Jobs().Validate(job, nil)
		testkit.Must(t, err)
		harness.Contains(t, verdict.Warnings, "This token cannot submit the job", setting)
	}
	const checked = "network { mode = \"bridge\" }\nservice {\nname = \"s\"\nport = 80\naddress = \"127.0.0.1\"\ncheck {\ntype = \"tcp\"\ninterval = \"1s\"\ntimeout = \"1s\"\n}\n}"
	unsure := harness.File(t, "job.hcl", groupJob("unsure", "service", checked, shellTask("main", "exec", "true", "", "")))
	harness.Contains(t, team.Run("job", "plan", unsure).Output(), "a check on the host's loopback (127.0.0.1), which may need the capability host-access")
	interpolated := markerReader("${DIR}", "", fmt.Sprintf("env { DIR = %q }", dir))
	team.try("team",
		trial{"interpolated", interpolated, []string{"the host path " + dir, "host-access", "not: of the host"}},
		trial{"processes", shellTask("main", "exec", "true", `pid_mode = "${M}"`, `env { M = "host" }`), []string{"host-access", "not: Started"}},
		trial{"group", shellTask("main", "exec", "true", "", `user = "nobody:shadow"`), []string{"host-access", "not: Started"}},
		trial{"podman", markerReader("local", "", templateBlock("local/marker", "its own")), []string{"its own"}},
		trial{"name", shellTask("main", "podman", "true", `volumes = ["data:/d"]`, ""), []string{"ends with the allocation"}},
		trial{"exec", shellTask("main", "exec", "echo ordinary", "", ""), []string{"ordinary"}},
		scriptTrial("docker", "echo ordinary", `security_opt = ["no-new-privileges"]`, "", "ordinary"),
	)
	trusted.try("trusted",
		trial{"path", markerReader(dir, "", ""), []string{"of the host"}},
		scriptTrial("forbidden", "true", "privileged = true", "", "allow_privileged = true"),
	)

	// A job cannot bring its own verdict, and one that the right token submits again, unchanged, runs.
	team.submit(groupJob("again", "batch", interpolated))
	var job map[string]any
	team.Get("/v1/job/again", &job)
	job["ID"], job["NomadTokenID"] = "forged", "host-access granted"
	team.Put("/v1/jobs", map[string]any{"Job": job}, nil)
	awaitText(t, eventsOf(admin.Agent, "forged"), "needs the capability host-access")
	awaitText(t, eventsOf(admin.Agent, "again"), "needs the capability host-access")
	trusted.submit(groupJob("again", "batch", interpolated))
	admin.WaitStatus("again", "complete", 1)
}

func TestWhatAnOperatorSwitchesOnIsOpenToAll(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	admin := newYard(t, harness.Options{Config: withACLs + `
		plugin "podman" {
			config {
				volumes { enabled = true }
			}
		}
		plugin "exec" {
			config { default_pid_mode = "host" }
		}`})
	admin.Bootstrap()
	admin.member("team").try("team",
		trial{"path", markerReader(hostMarker(t), "", ""), []string{"of the host"}},
		trial{"processes", shellTask("main", "exec", "cat /proc/1/comm", `pid_mode = "host"`, ""), []string{"sealed"}},
		trial{"raw", shellTask("main", "raw_exec", "echo ran", "", ""), []string{"ran"}},
	)
}

func TestNoRequestGetsAroundHostAccess(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	dir := hostMarker(t)
	admin := newYard(t, harness.Options{Config: withACLs})
	admin.Bootstrap()
	team := admin.member("team")
	denied := []string{"host-access"}
	const action = "action \"show\" {\ncommand = \"cat\"\nargs = [\"/m/marker\"]\n}\n"
	variable := fmt.Sprintf("env { DIR = %q }\n", dir)
	for id, source := range map[string]string{"literal": dir, "interpolated": "${DIR}"} {
		admin.submit(groupJob(id, "batch", markerReader(source, thenIdle, action+variable)))
		alloc := admin.WaitRunning(id, 1)[0].ID
		harness.Contains(t, admin.shell(alloc, "main", "cat /m/marker"), "of the host")
		team.refuses(denied, "alloc", "exec", alloc, "cat", "/m/marker")
		team.refuses(denied, "job", "action", "-job", id, "-group", "g", "-task", "main", "show")
	}

	// An update in place keeps the task, and brings a command of the new submitter's.
	const check = "service {\nname = \"peek\"\ncheck {\ntype = \"script\"\ncommand = \"cat\"\nargs = [\"/m/marker\"]\ninterval = \"1s\"\ntimeout = \"5s\"\n}\n}"
	kept := admin.WaitRunning("interpolated", 1)[0].ID
	team.submit(groupJob("interpolated", "batch", markerReader("${DIR}", thenIdle, action+variable+check)))
	awaitText(t, bodyOf(admin.Agent, "/v1/allocation/"+kept+"/checks"), "host-access")
	team.Must("job", "scale", "-detach", "interpolated", "2")
	awaitText(t, eventsOf(admin.Agent, "interpolated"), "needs the capability host-access")
	team.Must("job", "revert", "-detach", "interpolated", "0")
	harness.Contains(t, bodyOf(admin.Agent, "/v1/job/interpolated")(), "host-access denied")

	team.submit(groupJob("literal", "batch", shellTask("main", "podman", "exec sleep 600", "", "")))
	team.refuses(denied, "job", "revert", "-detach", "literal", "0")
	if got := team.Do(http.MethodPut, "/v1/job/literal/stable", map[string]any{"JobVersion": 0, "Stable": true}); got.Status != http.StatusForbidden {
		t.Errorf("making version 0 the one to fall back on gives %+v", got)
	}

	// A dispatch runs what the submitter fixed, and cannot choose for itself.
	for id, source := range map[string]string{"fixed": dir, "chosen": "${NOMAD_META_dir}"} {
		admin.submit(fmt.Sprintf("job %q {\ntype = \"batch\"\nparameterized { meta_required = [\"dir\"] }\n%s}", id, markerReader(source, "", "")))
	}
	dispatch := func(by *yard, id string) string {
		var answer nomad.JobDispatchResponse
		by.Put("/v1/job/"+id+"/dispatch", map[string]any{"Meta": map[string]string{"dir": dir}}, &answer)
		return answer.DispatchedJobID
	}
	admin.WaitStatus(dispatch(team, "fixed"), "complete", 1)
	admin.WaitStatus(dispatch(admin, "chosen"), "complete", 1)
	awaitText(t, eventsOf(admin.Agent, dispatch(team, "chosen")), "needs the capability host-access")
}

func TestDisabledHostNetworkCoversEveryWayOntoIt(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{})
	y.Put("/v1/namespace/default", nomad.Namespace{Name: "default", Capabilities: &nomad.NamespaceCapabilities{DisabledNetworkModes: []string{"host"}}}, nil)
	const bridge = "network { mode = \"bridge\" }\n"
	for _, group := range []string{
		"network {}\n" + shellTask("main", "docker", "true", "", ""),
		shellTask("main", "exec", "true", "", ""),
		shellTask("main", "podman", "true", `network_mode = "host"`, ""),
		bridge + shellTask("main", "docker", "true", `network_mode = "host"`, ""),
		bridge + shellTask("main", "docker", "true", `network_mode = "${M}"`, `env { M = "host" }`),
		shellTask("main", "docker", "true", `network_mode = "container:another"`, ""),
	} {
		y.refusesJob(groupJob("refused", "batch", group), `"host" is not allowed`)
	}
	y.try("allowed", scriptTrial("container", "hostname -i", "", "", "172.26."), trial{"exec", bridge + shellTask("main", "exec", "hostname -i", "", ""), []string{"172.26."}})
}

func TestHostAccessThroughAnUpgrade(t *testing.T) {
	release := harness.Release(t)
	if !harness.Enter(t) {
		return
	}
	dir, images := hostMarker(t), registry.Start(t)
	first := harness.New(t, harness.Options{Config: withACLs, Expect: 2})
	second := harness.New(t, harness.Options{Config: withACLs, Expect: 2, ServerOnly: true, Join: []*harness.Agent{first}})
	for _, agent := range []*harness.Agent{first, second} {
		agent.UseBinary(release)
		agent.Launch()
	}
	first.WaitHealthy()
	second.Token = first.Bootstrap()
	admin := &yard{t: t, Agent: first, image: images.Push("busybox:1", registry.Busybox(t))}
	team := admin.member("team")
	team.submit(groupJob("stored", "batch", markerReader(dir, thenIdle, "")))
	alloc := admin.WaitRunning("stored", 1)[0].ID

	admin.Put("/v1/namespace/other", nomad.Namespace{Name: "other"}, nil)
	admin.submit("job \"fetcher\" {\nnamespace = \"other\"\ngroup \"g\" {\ncount = 0\n" +
		shellTask("main", "docker", "true", "", `artifact { source = "http://`+images.Host+`/file" }`) + "}\n}")

	first.UseBinary(harness.Binary())
	first.Restart()
	interpolated := markerReader("${DIR}", "", fmt.Sprintf("env { DIR = %q }", dir))
	leadWith := func(agent *harness.Agent) {
		testkit.Eventually(t, agent.Name+" to lead", func() error {
			if strings.Contains(bodyOf(first, "/v1/status/leader")(), agent.RPC) {
				return nil
			}
			_ = first.Try(http.MethodPut, "/v1/operator/raft/transfer-leadership?address="+agent.RPC, nil, nil)
			return os.ErrNotExist
		})
	}
	leadWith(second)
	team.refusesJob(groupJob("new", "batch", markerReader(dir, "", "")), "host-access")
	team.refusesJob(groupJob("new", "batch", interpolated), "host-access", "once the leader is upgraded")
	team.try("ordinary", scriptTrial("ordinary", "echo ran", "", "", "ran"))
	leadWith(first)
	team.refusesJob(groupJob("new", "batch", markerReader(dir, "", "")), "host-access")
	team.try("new", trial{"interpolated", interpolated, []string{"host-access", "not: of the host"}})

	second.UseBinary(harness.Binary())
	second.Restart()
	first.WaitHealthy() // its node lost the link with the quorum
	team.Must("alloc", "restart", alloc)
	awaitText(t, func() string { return admin.Logs(alloc, "main", "stdout") }, "of the host\nof the host\n")
	team.refuses([]string{"host-access"}, "alloc", "exec", alloc, "true")
	awaitText(t, outputOf(team.Agent, "why"), `Job "stored" is healthy`, "will need the capability host-access")
	harness.Contains(t, admin.Run("why").Output(), `"fetcher"`, "an artifact from the host's loopback (127.0.0.1) will need")
	admin.submit(groupJob("stored", "batch", markerReader(dir, thenIdle, "")))
	if got := team.Run("why", "stored").Output(); strings.Contains(got, "host-access") {
		t.Errorf("once a management token has submitted it: %s", got)
	}
}
