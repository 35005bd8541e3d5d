//go:build linux

// Package artifact downloads a task's artifacts, over HTTP or git, or from a bucket.
//
// Everything is written through an os.Root, so neither an archive nor a link
// that a task left can lead a write out of the folder.
package artifact

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"caravan/internal/model"
	"caravan/internal/node/driver"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/spec/config"
)

// Request is one download.
type Request struct {
	Artifact *model.TaskArtifact // interpolated
	// Root is the folder that nothing leaves, and Dest the destination below it.
	Root, Dest string
	Owner      *keeper.User // nil leaves the files the agent's
	Limits     config.Artifact
	Scratch    string // a private folder, for git to work in
	Reach      Reach
}

// Fetch downloads, verifies and unpacks an artifact. Its errors hold no secret.
func Fetch(ctx context.Context, r Request) error {
	from, err := parseSource(r.Artifact.GetterSource, r.Artifact.GetterOptions)
	if err != nil {
		return driver.Permanent(err)
	}
	root, err := os.OpenRoot(r.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	into := &folder{root: root, dest: r.Dest, subdir: strings.Trim(from.subdir, "/"), owner: r.Owner}
	switch {
	case from.git:
		err = fetchGit(ctx, r, from, into)
	case from.bucket != "":
		err = fetchBucket(ctx, r, from, into)
	default:
		err = fetchHTTP(ctx, r, from, into)
	}
	switch {
	case err == nil && into.subdir != "" && into.written == 0:
		err = driver.Permanent(fmt.Errorf("it has no folder %s", into.subdir))
	case errors.Is(err, syscall.ENOSPC):
		err = fmt.Errorf("%w; free some space on the node, or if the destination is in secrets/, raise resources.secrets", err)
	case r.Reach.Network != "" && (errors.As(err, new(*net.OpError)) || errors.As(err, new(*exec.ExitError))):
		err = fmt.Errorf("%w; it was tried from the task's network, and the host's network and logins need the capability host-access", err)
	case r.Reach.NoLogins && errors.As(err, new(*exec.ExitError)):
		err = fmt.Errorf("%w; if it needs a login, put one in the job, since the node's own need the capability host-access", err)
	}
	if err != nil {
		return fmt.Errorf("fetch %s: %w", from, err)
	}
	return nil
}
