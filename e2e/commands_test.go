//go:build long

package e2e

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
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

func commandLines(t *testing.T) []string {
	text, err := os.ReadFile("testdata/commands.txt")
	testkit.Must(t, err)
	return slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return line == "" || line[0] == '#' })
}

// nomadsCommands returns the flags of each command, by Nomad's own help.
func nomadsCommands(t *testing.T, words ...string) map[string][]string {
	help := harness.Exec(t, nil, "", "nomad", append(slices.Clone(words), "-help")...).Output()
	found := map[string][]string{}
	if at := regexp.MustCompile(`(?m)^(Subcommands|Common commands):`).FindStringIndex(help); at != nil {
		for _, match := range regexp.MustCompile(`(?m)^    ([a-z][a-z-]*)  `).FindAllStringSubmatch(help[at[0]:], -1) {
			for name, flags := range nomadsCommands(t, append(slices.Clone(words), match[1])...) {
				found[name] = flags
			}
		}
		return found
	}
	general := strings.Fields("-address -region -namespace -no-color -force-color -ca-cert -ca-path -client-cert -client-key -tls-server-name -tls-skip-verify -token")
	name := strings.Join(words, " ")
	found[name] = nil
	for _, match := range regexp.MustCompile(`(?m)^  (-[\w-]+)`).FindAllStringSubmatch(help, -1) {
		if !slices.Contains(general, match[1]) {
			found[name] = append(found[name], match[1])
		}
	}
	return found
}

func TestEveryCommandAndFlagOfNomadsIsComparedOrExplained(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "nomad")
	aliases := map[string]string{"run": "job run", "stop": "job stop", "start": "job start", "exec": "alloc exec", "action": "job action"}
	lines := commandLines(t)
	for name, flags := range nomadsCommands(t) {
		if strings.Contains(harness.Exec(t, nil, "", harness.Binary(), strings.Fields(name+" -help")...).Stderr, "Caravan has no command") {
			continue
		}
		if name == "agent" {
			for _, flag := range flags {
				// The second flag is a slip, which keeps the agent from starting.
				if got := harness.Exec(t, nil, "", harness.Binary(), "agent", flag+"=1=1", "-slip").Output(); strings.Contains(got, "not defined: "+flag) {
					t.Errorf("agent %s: %s", flag, got)
				}
			}
			continue
		}
		var given []string
		for _, line := range lines {
			line = strings.TrimLeft(line, "~!- ") + " "
			if strings.HasPrefix(line, name+" ") || aliases[name] != "" && strings.HasPrefix(line, aliases[name]+" ") {
				given = append(given, strings.Fields(strings.ReplaceAll(line, "=", " "))...)
			} else if first, _, _ := strings.Cut(line, " "); aliases[first] == name {
				given = append(given, strings.Fields(strings.ReplaceAll(line, "=", " "))...)
			}
		}
		missing := slices.DeleteFunc(flags, func(flag string) bool { return slices.Contains(given, flag) })
		if given == nil || len(missing) > 0 {
			t.Errorf("commands.txt lacks %s %v", name, missing)
		}
	}
}

// commandFiles makes the folder that the commands run in.
func commandFiles(t *testing.T) string {
	public, _, _ := ed25519.GenerateKey(nil)
	key, err := x509.MarshalPKIXPublicKey(public)
	testkit.Must(t, err)
	method, _ := json.Marshal(object{"JWTValidationPubKeys": []string{string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: key}))}})
	job, _ := json.Marshal(emptyJob("empty"))
	batch := func(id, block string) string {
		return strings.Replace(groupJob(id, "batch", scriptTask("t", "true")), "type =", block+"\ntype =", 1)
	}
	dir := harness.Dir(t)
	for name, text := range map[string]string{
		"web.hcl": "variable \"v\" { default = \"1\" }\n" + groupJob("web", "service", "update {\ncanary = 1\nmin_healthy_time = \"10ms\"\n}", "scaling { max = 3 }",
			"network {\nport \"http\" {}\n}", "service {\nname = \"web\"\nport = \"http\"\nprovider = \"nomad\"\n}",
			scriptTask("t", "echo up ${var.v}; exec sleep 600", `action "greet" { command = "true" }`)),
		"web.vars": `v = "1"`, "job.json": string(job), "method.json": string(method), "policy.hcl": `node { policy = "read" }`,
		"asked.hcl": batch("asked", `parameterized { meta_required = ["who"] }`), "nightly.hcl": batch("nightly", `periodic { crons = ["@yearly"] }`),
		"namespace.json": `{"Name": "other"}`, "pool.json": `{"Name": "edge"}`, "variable.json": `{"Items": {"k": "v"}}`,
		"volume.hcl": "name = \"v\"\ntype = \"host\"\nplugin_id = \"mkdir\"", "agent.hcl": "data_dir = \"/var/lib/a\"\nclient { enabled = true }",
	} {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

// lookUpID returns the ID that a $NAME stands for.
func lookUpID(agent *harness.Agent, name string) string {
	if name == "DEPLOYMENT" {
		var latest struct{ ID string }
		agent.Get("/v1/job/web/deployment", &latest)
		return latest.ID
	}
	var list []struct{ ID, AccessorID, Name, ClientStatus, DesiredStatus, Status string }
	agent.Get("/v1/"+map[string]string{
		"NODE": "nodes", "ALLOC": "job/web/allocations", "EVAL": "job/web/evaluations", "SCALING": "scaling/policies",
		"ROLE": "acl/roles", "RULE": "acl/binding-rules", "TOKEN": "acl/tokens", "VOLUME": "volumes?type=host",
	}[name], &list)
	for _, one := range list {
		switch {
		case name == "ALLOC" && one.ClientStatus+one.DesiredStatus != "runningrun", name == "EVAL" && one.Status != "complete":
		case name == "ROLE" && one.Name != "readers", name == "TOKEN" && one.Name != "reader":
		default:
			return one.ID + one.AccessorID
		}
	}
	return "none"
}

// awaitWeb waits for the job to run, or for its canary to be healthy too.
func awaitWeb(t *testing.T, agent *harness.Agent, state string) {
	testkit.Eventually(t, "the job to be "+state, func() error {
		newest := agent.WaitRunning("web", map[string]int{"running": 1, "canary": 2}[state])[0]
		isHealthy := newest.DeploymentStatus != nil && newest.DeploymentStatus.Healthy != nil
		return harness.Want(newest.TaskStates["t"].State == "running" && (isHealthy || state == "running"), "%s is not", newest.ID)
	})
}

func playCommands(t *testing.T, program string, agent *harness.Agent) (results []harness.Result) {
	if agent.Token == "" {
		agent.Bootstrap()
	}
	dir := commandFiles(t)
	for _, line := range commandLines(t) {
		var result harness.Result
		if state, waits := strings.CutPrefix(line, "wait "); waits {
			awaitWeb(t, agent, state)
		} else if line[0] != '-' {
			limit := map[bool]int{true: 3, false: 50}[line[0] == '~']
			words := os.Expand(strings.TrimLeft(line, "~! "), func(name string) string { return lookUpID(agent, name) })
			script := fmt.Sprintf("cd %s; exec timeout -s KILL %d %s %s", dir, limit, program, strings.ReplaceAll(words, "~", "'~'"))
			result = harness.Exec(t, agent.Env(), "", "sh", "-c", script)
		}
		results = append(results, result)
	}
	return results
}

func TestEveryCommandOfNomadsDoesTheSameOnBothSystems(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	options := harness.Options{Config: withACLs}
	theirs := playCommands(t, "nomad", harness.StartNomad(t, options))
	differs := map[int]bool{}
	for _, program := range []string{"nomad", harness.Binary()} {
		ours := playCommands(t, program, harness.Start(t, options))
		for i, line := range commandLines(t) {
			printed := layout(ours[i].Stdout)
			lacking := slices.DeleteFunc(layout(theirs[i].Stdout), func(want string) bool {
				return slices.ContainsFunc(printed, func(got string) bool { return strings.HasPrefix(got, want) })
			})
			if theirs[i].Code == ours[i].Code && len(lacking) == 0 && json.Valid([]byte(theirs[i].Stdout)) == json.Valid([]byte(ours[i].Stdout)) {
				continue
			}
			differs[i] = true
			if line[0] != '!' {
				t.Errorf("%s %s: it exits with %d, not %d, and lacks %q\nNomad:   %.300q\nCaravan: %.300q",
					filepath.Base(program), line, ours[i].Code, theirs[i].Code, lacking, theirs[i].Output(), ours[i].Output())
			}
		}
	}
	for i, line := range commandLines(t) {
		if line[0] == '!' && !differs[i] {
			t.Errorf("%s is listed as a difference, and is none", line)
		}
	}
}
