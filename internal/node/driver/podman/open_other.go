//go:build !linux

package podman

import "caravan/internal/node/driver"

var open driver.Opener
