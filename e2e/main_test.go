// Package e2e tests the built binary as its users run it, each test on a sealed host of its own.
package e2e

import (
	"testing"

	"caravan/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
