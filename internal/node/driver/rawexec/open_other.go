//go:build !linux

package rawexec

import "caravan/internal/node/driver"

var open driver.Opener
