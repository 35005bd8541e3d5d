//go:build !linux

package exec

import "caravan/internal/node/driver"

var open driver.Opener
