//go:build !linux

package docker

import "caravan/internal/node/driver"

var open driver.Opener
