package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// CARAVAN_TEST_SEED plays other steps.
func TestAGroupSettlesAfterAnyUpheavalAndLeavesNothing(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "flock")
	seed, _ := strconv.ParseUint(cmp.Or(os.Getenv("CARAVAN_TEST_SEED"), "1"), 10, 64)
	chance := rand.New(rand.NewPCG(seed, 0))
	server, node := serverAndNode(t, harness.Options{})
	faults := harness.File(t, "faults", "")
	// Each task holds a lock while it runs, which shows a second run beside it.
	alone := "exec 9>local/lock; flock -n 9 || echo $NOMAD_ALLOC_ID $NOMAD_TASK_NAME runs twice >>" + faults + "; "
	version, tag, value := 0, 0, 0
	submit := func() {
		server.Submit(groupJob("app", "service", "count = 3", `update { min_healthy_time = "50ms" }`, "restart {\nattempts = 1000\ndelay = \"10ms\"\n}",
			"network {\nmode = \"bridge\"\nport \"p\" {}\n}", fmt.Sprintf("service {\nname = \"app\"\nport = \"p\"\ntags = [\"tag%d\"]\n}", tag),
			scriptTask("init", alone+"touch $NOMAD_ALLOC_DIR/prepared", `lifecycle { hook = "prestart" }`),
			scriptTask("side", alone+"cp local/v local/seen"+thenIdle, "lifecycle {\nhook = \"prestart\"\nsidecar = true\n}",
				templateBlock("local/v", itemOf("a"), `change_mode = "script"`, "change_script {\ncommand = \"cp\"\nargs = [\"local/v\", \"local/seen\"]\ntimeout = \"1m\"\n}")),
			scriptTask("main", alone+"[ -e $NOMAD_ALLOC_DIR/prepared ] || echo $NOMAD_ALLOC_ID skipped init >>"+faults+"; echo $VERSION $V >local/seen; exec sleep 6001",
				fmt.Sprintf("env { VERSION = %d }", version), templateBlock("secrets/env", "V="+itemOf("a"), asEnv)),
			scriptTask("cleanup", alone+"true", `lifecycle { hook = "poststop" }`)))
	}
	setItem(server, "a", "0")
	submit()
	server.WaitRunning("app", 3)
	ask := func(route, body string) func() {
		return func() {
			allocs := server.Allocs("app")
			// Not waited for, so that the next step falls in the middle of it. It may well be refused.
			path := fmt.Sprintf(route, allocs[chance.IntN(3)].ID)
			go func() { _, _ = server.Send("PUT", path, body) }()
		}
	}
	steps := []func(){
		func() { value++; setItem(server, "a", fmt.Sprint(value)) }, func() { tag++; submit() }, func() { version++; submit() },
		node.Restart, server.Restart, func() { killKeeper(node) },
		ask("/v1/client/allocation/%s/restart", "{}"), ask("/v1/client/allocation/%s/restart", `{"AllTasks": true}`),
		ask("/v1/client/allocation/%s/signal", `{"Signal": "SIGKILL", "Task": "main"}`), ask("/v1/allocation/%s/stop", "{}"),
	}
	for range 30 {
		steps[chance.IntN(len(steps))]()
		time.Sleep(time.Duration(chance.IntN(60)) * time.Millisecond) // the moment of the next step, not a wait
	}

	want := strings.Repeat(fmt.Sprintf("[%d %d\n%d] ", version, value, value), 3) + "3 listed, 3 processes"
	testkit.Eventually(t, fmt.Sprint("seed ", seed, " to settle"), func() error {
		got := ""
		for _, alloc := range server.Allocs("app") {
			if alloc.ClientStatus == "running" || alloc.ClientStatus == "pending" {
				got += "[" + allocFile(node, alloc.ID, "main/local/seen") + allocFile(node, alloc.ID, "side/local/seen") + "] "
			}
		}
		got += fmt.Sprint(strings.Count(bodyOf(server, "/v1/service/app?passing=true")(), fmt.Sprintf(`"tag%d"`, tag)), " listed, ", len(processesNamed("sleep 6001")), " processes")
		return harness.Want(got == want, "got %q, want %q\n%s", got, want, server.Run("why", "app").Output())
	})
	server.Must("job", "stop", "-purge", "-detach", "app")
	testkit.Eventually(t, "nothing to be left", func() error {
		server.Put("/v1/system/gc", nil, nil)
		var left []string
		for _, pattern := range []string{
			node.DataDir + "/alloc/*-*", node.DataDir + "/alloc/.supplies/*", node.DataDir + "/client/keeper/fifo/*-*-*", node.DataDir + "/client/network/*.ns",
			"/sys/fs/cgroup/caravan.slice/*-*", "/sys/fs/cgroup/*/caravan.slice/*-*",
		} {
			found, _ := filepath.Glob(pattern)
			left = append(left, found...)
		}
		return harness.Want(len(left) == 0 && len(processesNamed("sleep 6001")) == 0, "there are %v", left)
	})
	if found, _ := os.ReadFile(faults); len(found) > 0 {
		t.Errorf("seed %d: %s", seed, found)
	}
}
