package e2e

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// layout returns what scripts rely on: the keys of "Key = Value" lines, and the columns of tables' headers.
func layout(text string) (parts []string) {
	pair, header, gap := regexp.MustCompile(`^([A-Z][\w ]*?) +=`), regexp.MustCompile(`^[A-Z][A-Za-z ]*  [A-Z][A-Za-z ]*$`), regexp.MustCompile(`  +`)
	for line := range strings.SplitSeq(text, "\n") {
		if found := pair.FindStringSubmatch(line); found != nil {
			parts = append(parts, found[1]+" =")
		} else if line = strings.TrimRight(line, " "); header.MatchString(line) {
			parts = append(parts, gap.ReplaceAllString(line, "|"))
		}
	}
	return parts
}

func TestCommandsPrintTheKeysColumnsAndCodesOfNomads(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "nomad")
	agent := harness.Start(t, harness.Options{})
	agent.Must("job", "run", "testdata/life.nomad.hcl")
	agent.Must("job", "run", example("periodic"))
	huge := harness.File(t, "huge.hcl", "job \"huge\" {\n"+shellTask("t", "raw_exec", "true", "", "resources { memory = 9999999 }")+"}")
	agent.Must("job", "run", "-detach", huge)
	agent.Must("var", "put", "a/b", "k=v")
	agent.Must("job", "scale", "life", "2")
	alloc := agent.WaitRunning("life", 2)[0]
	var deployment struct{ ID string }
	agent.Get("/v1/job/life/deployment", &deployment)
	names := strings.NewReplacer("ALLOC", alloc.ID[:8], "EVAL", alloc.EvalID[:8], "DEPLOYMENT", deployment.ID[:8], "HUGE", huge, "FILE", "testdata/life.nomad.hcl")
	for line := range strings.SplitSeq(`status, job status life, job status -verbose -evals life, job status nightly, job allocs life, job deployments life,
		job history life, job scaling-events life, job plan FILE, job plan -var edition=2 FILE, job validate FILE, job plan HUGE, job plan nowhere, job status nope,
		alloc status ALLOC, alloc status -verbose -stats ALLOC, alloc checks ALLOC, alloc fs ALLOC t, alloc exec ALLOC false, alloc status abcd,
		node status, node status -verbose, node status -allocs -os, node status -self, node pool list, node pool nodes default, node pool jobs default,
		eval list, eval status EVAL, deployment list, deployment status DEPLOYMENT, service list, service info life, server members, scaling policy list,
		namespace list, namespace status default, var get -out table a/b, var list -out table, var put a/b k=w, operator raft list-peers,
		operator scheduler get-config, operator root keyring list, check, jbo`, ",") {
		args := strings.Fields(names.Replace(line))
		theirs, ours := harness.Exec(t, agent.Env(), "", "nomad", args...), agent.Run(args...)
		if theirs.Code != ours.Code {
			t.Errorf("%v: Nomad's exits with %d, and Caravan's with %d:\n%s%s", args, theirs.Code, ours.Code, theirs.Output(), ours.Output())
		}
		for _, want := range layout(theirs.Stdout) {
			// A table may have more columns at its end.
			if !slices.ContainsFunc(layout(ours.Stdout), func(got string) bool { return strings.HasPrefix(got, want) }) {
				t.Errorf("%v: want %q in:\n%s", args, want, ours.Stdout)
			}
		}
	}
}

func TestJobLogsFollowsBothStreamsOfEveryAllocation(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	agent.Submit(`job "talk" {
group "g" {
` + shellTask("t", "raw_exec", "echo out $NOMAD_ALLOC_INDEX; echo err $NOMAD_ALLOC_INDEX >&2; exec sleep 600", "", "") + `
update { max_parallel = 0 }
}
}`)
	logs := harness.Spawn(t, agent.Env(), harness.Binary(), "job", "logs", "-f", "talk")
	logs.WaitLog("t | err 0")
	agent.Restart()
	agent.Must("job", "scale", "talk", "2")
	logs.WaitLog("t | out 1")
	logs.WaitLog("t | err 1")
	if count := strings.Count(logs.Log(), "out 0"); count != 1 {
		t.Errorf("want the first line once, through a restart of the agent:\n%s", logs.Log())
	}
}

func TestTheCommandLineAsNomadWithCaravansVariablesAndCompletion(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "zsh", "fish")
	agent := harness.Start(t, harness.Options{})
	agent.Put("/v1/jobs", object{"Job": object{"ID": "web", "TaskGroups": []object{{"Name": "g", "Tasks": []object{
		{"Name": "t", "Driver": "raw_exec", "Config": object{"command": "sleep", "args": []string{"600"}}},
	}}}}}, nil)
	agent.Put("/v1/namespace", object{"Name": "team", "Description": "a\x1b]0;title\x07b"}, nil)
	id := agent.WaitRunning("web", 1)[0].ID[:8]
	bin := harness.Dir(t)
	for _, name := range []string{"nomad", "caravan"} {
		testkit.Must(t, os.Symlink(harness.Binary(), filepath.Join(bin, name)))
	}
	env := []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + bin, "NOMAD_ADDR=unix:///nowhere", "CARAVAN_ADDR=" + agent.URL}
	for _, c := range []struct{ shell, script, want string }{
		{"sh", "nomad version", "Nomad v1."},
		{"sh", "nomad namespace status team", "a\ufffd]0;title\ufffdb"},
		{"sh", "nomad job run -help", "Usage: nomad job run"},
		{"bash", `. <(caravan completion bash); COMP_WORDS=(caravan job stop w) COMP_CWORD=3; _caravan; echo "$COMPREPLY"`, "web\n"},
		{"fish", `caravan completion fish | source; complete -C "caravan alloc logs "`, id},
		{"zsh", `compdef() { :; }; compadd() { print -l $found; }; . <(nomad completion zsh); words=(nomad alloc logs ` + id + ` "") CURRENT=5; _nomad`, "t\n"},
	} {
		harness.Contains(t, harness.Exec(t, env, "", c.shell, "-c", c.script).Output(), c.want)
	}
}

func TestDoctorFindsWhatIsWrongAndGivesEachACure(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	examine := func(code int, config string) (faults string) {
		t.Helper()
		result := harness.Exec(t, nil, "", harness.Binary(), "doctor", "-json", "-data-dir", filepath.Join(harness.Dir(t), "data"),
			"-config", harness.File(t, "agent.hcl", "server { enabled = true }\nclient { enabled = true }\n"+config))
		var findings []struct{ Subject, Verdict, Message, Cure string }
		if err := json.Unmarshal([]byte(result.Stdout), &findings); err != nil || result.Code != code {
			t.Fatalf("want exit status %d, got %d:\n%s", code, result.Code, result.Output())
		}
		for _, f := range findings {
			faults += f.Verdict + " " + f.Subject + ": " + f.Message + "\n"
			if f.Verdict != "ok" && f.Cure == "" {
				t.Errorf("%s has no cure", f.Message)
			}
		}
		return faults
	}
	harness.Contains(t, examine(0, ""), "ok cgroups", "ok overlay", "ok nftables", "ok forwarding", "ok ports", " disk: ", " clock: ", "warn api: ")

	for address, network := range map[string]string{":4646": "tcp", "127.0.0.1:8500": "tcp", "/run/docker.sock": "unix"} {
		listener, err := net.Listen(network, address)
		testkit.Must(t, err)
		defer listener.Close()
	}
	harness.Must(t, "nft", "add table inet wall; add chain inet wall pass { type filter hook forward priority 0; policy drop; }")
	harness.Contains(t, examine(1, `client { bridge_network_subnet = "198.18.0.0/20" }`),
		"fail ports: 0.0.0.0:4646 is held by e2e", "warn consul", "warn docker", `warn forwarding: the firewall's chain "pass"`, "fail bridge: the bridge's subnet")
}
