package main

import (
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"caravan/internal/agent/features"
	"caravan/internal/cli"
	"caravan/internal/httpapi"
	"caravan/internal/node/clientapi"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/spec/manual"
	"caravan/internal/testkit"
)

var update = flag.Bool("update", false, "renew docs/reference, and sort the files of sentences")

// namespaced matches the routes that read a namespace, whatever their permission says.
var namespaced = regexp.MustCompile(`^/v1/(jobs?|vars?|services?|validate|search|mesh/(check|intention)|event)(/|$)`)

const jobIntroduction = `# Job file reference

Every key of a ~job~ block. [Job files](../jobs.md) explains the language, and [drivers](drivers.md) has the keys of a task's ~config~.
~caravan job explain group.update~ prints the same in a terminal.

A duration is text such as ~"30s"~, ~"5m"~ or ~"1h30m"~. A labelled block is written as ~group "web" { ... }~. A map is written as a
block, ~env { PORT = "80" }~, or with an equals sign. The defaults inside a block hold once that block is written, and also without it
for ~ephemeral_disk~, ~logs~, ~migrate~, ~reschedule~, ~resources~, ~restart~ and ~update~.`

const driversIntroduction = `# Driver reference

The keys of a task's ~config~ block, for each ~driver~. [Containers](../containers.md) explains how they run, and
[security](../security.md#reaching-the-host) which settings need a permission. ~caravan job explain docker~ prints the same.`

const agentIntroduction = `# Agent configuration reference

Every key of the agent's configuration files. [Configuration](../configuration.md) explains how they are read.
~caravan config explain client.reserved~ prints the same in a terminal.

A duration is text such as ~"30s"~ or ~"24h"~, and a size is a number of bytes or text such as ~"100MB"~.`

const commandsIntroduction = `# Command reference

Every command, as its ~-help~ describes it. [The command line](../cli.md) has the flags and variables that say which agent to ask, and
the exit codes.`

// referencePages returns what each file in docs/reference should hold.
func referencePages(t *testing.T) map[string]string {
	markdown := strings.NewReplacer("~", "`").Replace
	job, drivers, agent := manual.Job(), manual.Drivers(builtin.Descriptors), manual.Agent()
	routes := publicRoutes(t)
	for _, fault := range slices.Concat(job.Faults, drivers.Faults, agent.Faults, manual.UndescribedParameters(routes)) {
		t.Error(fault)
	}
	return map[string]string{
		"job.md":       job.Page(markdown(jobIntroduction)),
		"drivers.md":   drivers.Page(markdown(driversIntroduction)),
		"agent.md":     agent.Page(markdown(agentIntroduction)),
		"commands.md":  manual.CommandsPage(markdown(commandsIntroduction), cli.Commands()),
		"openapi.yaml": manual.OpenAPI(routes),
	}
}

// describedRoutes adds to the routes what only the node knows of those that it answers.
func describedRoutes() []httpapi.Route {
	routes, shapes := features.All().Routes(), clientapi.Shapes()
	for i, r := range routes {
		if shape, found := shapes[r.Method+" "+strings.TrimPrefix(r.Path, "/v1/client/")]; found {
			routes[i] = r.With(shape.Request, shape.Answer, shape.Query...)
		}
	}
	return routes
}

func publicRoutes(t *testing.T) (routes []manual.Route) {
	for _, r := range describedRoutes() {
		if !strings.HasSuffix(r.Summary, ".") {
			t.Errorf("%s %s needs a Summary: one sentence, with its full stop", r.Method, r.Path)
		}
		if strings.HasPrefix(r.Path, "/v1/internal/") {
			continue
		}
		route := manual.Route{
			Method: r.Method, Path: r.Path, Summary: r.Summary, Needs: r.Permission.Needs(),
			Request: reflect.TypeOf(r.Request), Answer: reflect.TypeOf(r.Answer), Query: slices.Clone(r.Query),
		}
		if strings.Contains(route.Needs, "namespace") || namespaced.MatchString(r.Path) {
			route.Query = append(route.Query, "namespace")
		}
		const unblocked = httpapi.Local | httpapi.Unsynced | httpapi.Stream | httpapi.ToNode
		if r.Method == httpapi.Get && r.Traits&unblocked == 0 {
			route.Query = append(route.Query, "index", "wait", "stale")
		}
		route.Query = slices.Compact(slices.Sorted(slices.Values(route.Query)))
		routes = append(routes, route)
	}
	return routes
}

func TestManualIsCurrent(t *testing.T) {
	want := map[string]string{}
	for name, text := range referencePages(t) {
		want["docs/reference/"+name] = text
	}
	sentences, err := filepath.Glob("../../internal/spec/manual/sentences/*.txt")
	testkit.Must(t, err)
	for _, name := range sentences {
		text, err := os.ReadFile(name)
		testkit.Must(t, err)
		lines := slices.Compact(slices.Sorted(strings.SplitSeq(strings.TrimSpace(string(text)), "\n")))
		want[strings.TrimPrefix(name, "../../")] = strings.Join(lines, "\n") + "\n"
	}
	for name, text := range want {
		path := filepath.Join("../..", name)
		if *update {
			testkit.Must(t, os.WriteFile(path, []byte(text), 0o644))
		}
		if have, _ := os.ReadFile(path); string(have) != text {
			t.Errorf("%s is stale; run: go test ./cmd/caravan -run TestManual -update", name)
		}
	}
}

func TestTheManualListsEveryVariableOfATask(t *testing.T) {
	page, err := os.ReadFile("../../docs/environment.md")
	testkit.Must(t, err)
	sources, err := filepath.Glob("../../internal/node/launch/*.go")
	testkit.Must(t, err)
	variable, found := regexp.MustCompile(`"(NOMAD_[A-Z_]+)"`), 0
	for _, name := range append(sources, "../../internal/node/supply/tokens.go") {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		source, err := os.ReadFile(name)
		testkit.Must(t, err)
		for _, match := range variable.FindAllStringSubmatch(string(source), -1) {
			found++
			want := "`" + match[1]
			if !strings.HasSuffix(want, "_") { // else a label or a key follows
				want += "`"
			}
			if !strings.Contains(string(page), want) {
				t.Errorf("docs/environment.md lacks %s, which %s sets", match[1], filepath.Base(name))
			}
		}
	}
	if found < 30 {
		t.Errorf("only %d variables were found: has the code that sets them moved?", found)
	}
}
