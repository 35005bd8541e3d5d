// Package console tests the web console in headless Chromium, against real agents.
package console

import (
	"testing"

	"caravan/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
