// Package version names this build.
package version

import "runtime/debug"

const (
	// Number is Caravan's own version.
	Number = "0.2.0"
	// Format is the newest format of stored data that this build reads.
	Format = 2
	// Nomad is the version of Nomad whose job files and API this build matches.
	Nomad = "1.11.3"
)

// commit is set by the release build, with -ldflags -X.
var commit string

// Commit returns the revision that the binary was built from, or "unknown".
func Commit() string {
	if commit != "" {
		return commit
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return "unknown"
}
