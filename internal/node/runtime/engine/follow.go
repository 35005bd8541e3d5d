//go:build linux

package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"caravan/internal/node/runtime/keeper"
)

const followerRole = "caravan-follower"

type followOrder struct {
	Endpoint  Endpoint
	Container string
	Output    bool
}

func init() {
	if len(os.Args) == 2 && os.Args[0] == followerRole {
		var order followOrder
		if err := json.Unmarshal([]byte(os.Args[1]), &order); err != nil {
			os.Exit(125)
		}
		os.Exit(order.follow())
	}
}

// Follower describes the process that stands for a started container.
func (e *Engine) Follower(runID, name string, logs keeper.Logs) keeper.Spec {
	order, _ := json.Marshal(followOrder{e.endpoint, name, logs.Name != ""})
	return keeper.Spec{
		ID: runID, Path: "/proc/self/exe", Args: []string{followerRole, string(order)}, Dir: "/", Logs: logs,
		Env: []string{"GOMAXPROCS=1", "CARAVAN_FOLLOWS=" + runID}, Marks: []string{"CARAVAN_FOLLOWS=" + runID},
	}
}

// follow returns the container's exit code. It outwaits an engine that restarts.
func (o followOrder) follow() int {
	api, err := connect(o.Endpoint)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 125
	}
	ctx, since := context.Background(), ""
	for ; ; time.Sleep(250 * time.Millisecond) {
		found, err := api.ContainerInspect(ctx, o.Container, client.ContainerInspectOptions{})
		if errdefs.IsNotFound(err) {
			fmt.Fprintln(os.Stderr, "The container was removed from the Docker engine.")
			return 137
		} else if err != nil {
			continue
		}
		if o.Output {
			since = copyOutput(ctx, api, found.Container.ID, since, found.Container.Config.Tty)
		}
		wait := api.ContainerWait(ctx, found.Container.ID, client.ContainerWaitOptions{})
		select {
		case result := <-wait.Result:
			return int(result.StatusCode)
		case <-wait.Error:
		}
	}
}

// copyOutput copies until the container or the engine ends, and returns where to go on from.
func copyOutput(ctx context.Context, api *client.Client, id, since string, terminal bool) string {
	output, err := api.ContainerLogs(ctx, id, client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Follow: true, Since: since})
	if err != nil {
		return since // not every log driver can be read
	}
	defer output.Close()
	if terminal {
		_, _ = io.Copy(os.Stdout, output)
	} else {
		_, _ = stdcopy.StdCopy(os.Stdout, os.Stderr, output)
	}
	return time.Now().Format(time.RFC3339Nano)
}
