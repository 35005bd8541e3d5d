//go:build !linux

package doctor

import "runtime"

func (e *inspection) system() {
	if e.Client.Enabled {
		e.add("system", Failure, "use the command line from here, against agents on Linux",
			"nodes need Linux, and this is %s", runtime.GOOS)
	}
}

func (e *inspection) storage(string) {}

func listenerOf(string) string { return "" }

func checkNodeFolder(string) error { return nil }
