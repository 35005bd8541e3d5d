// Package builtin lists the drivers that are in the binary.
package builtin

import (
	"caravan/internal/node/driver"
	"caravan/internal/node/driver/docker"
	"caravan/internal/node/driver/exec"
	"caravan/internal/node/driver/java"
	"caravan/internal/node/driver/podman"
	"caravan/internal/node/driver/rawexec"
)

// Kinds are the drivers. A new one is a line here.
var Kinds = []driver.Kind{
	docker.Kind,
	exec.Kind,
	java.Kind,
	podman.Kind,
	rawexec.Kind,
}

// Descriptors are what the job reader and the servers know of them.
var Descriptors = driver.Descriptors(Kinds)
