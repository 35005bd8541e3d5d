//go:build !linux

package java

import "caravan/internal/node/driver"

var open driver.Opener
