//go:build !linux

package exec2

import "caravan/internal/node/driver"

var open driver.Opener
