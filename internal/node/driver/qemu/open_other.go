//go:build !linux

package qemu

import "caravan/internal/node/driver"

var open driver.Opener
