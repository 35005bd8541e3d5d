// Package builtin lists the drivers that are in the binary.
package builtin

import (
	"caravan/internal/node/driver"
	"caravan/internal/node/driver/docker"
	"caravan/internal/node/driver/exec"
	"caravan/internal/node/driver/exec2"
	"caravan/internal/node/driver/java"
	"caravan/internal/node/driver/podman"
	"caravan/internal/node/driver/qemu"
	"caravan/internal/node/driver/rawexec"
)

// Kinds are the drivers. A new one is a line here.
var Kinds = []driver.Kind{
	docker.Kind,
	exec.Kind,
	exec2.Kind,
	java.Kind,
	podman.Kind,
	qemu.Kind,
	rawexec.Kind,
}

// Descriptors are what the job reader and the servers know of them.
var Descriptors = driver.Descriptors(Kinds)
