// Package console tests the web console in headless Chromium, and with the tag long in Firefox too, against real agents.
package console

import (
	"testing"

	"caravan/e2e/harness"
)

// A browser keeps a processor busy, so few run at once.
func TestMain(m *testing.M) { harness.MainWith(m, 2) }
