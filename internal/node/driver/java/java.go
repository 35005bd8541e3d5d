//go:build linux

package java

import (
	"context"
	"errors"
	"os"
	osexec "os/exec"
	"path/filepath"
	"slices"
	"strings"

	"caravan/internal/node/driver"
	"caravan/internal/node/driver/exec"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/isolated"
	"caravan/internal/spec/driverspec"
)

// javaDriver is the exec driver with the host's Java as its command.
type javaDriver struct{ *exec.Driver }

func open(m *driver.Machine) (driver.Driver, error) {
	base, err := exec.New(m, &m.Config.Plugins.Java)
	return &javaDriver{base}, err
}

func findJava() (string, error) {
	path, err := osexec.LookPath("java")
	if err != nil {
		return "", errors.New("no java is on the agent's PATH; install a Java runtime")
	}
	return filepath.EvalSymlinks(path)
}

// Fingerprint reads the runtime's release file, since starting a JVM takes long.
func (d *javaDriver) Fingerprint(ctx context.Context) driver.Fingerprint {
	java, err := findJava()
	if err != nil {
		return driver.Fingerprint{Description: err.Error()}
	}
	release, err := os.ReadFile(filepath.Join(java, "../../release"))
	if err != nil {
		release, _ = os.ReadFile(filepath.Join(java, "../../../release")) // Java 8 keeps its runtime one folder down
	}
	attributes := map[string]string{}
	for line := range strings.Lines(string(release)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if name := map[string]string{"JAVA_VERSION": "version", "JAVA_RUNTIME_VERSION": "runtime", "IMPLEMENTOR": "vm"}[key]; name != "" {
			attributes["driver.java."+name] = strings.Trim(value, `"`)
		}
	}
	return d.Health(ctx, isolated.HostRoot, attributes)
}

func (d *javaDriver) Start(ctx context.Context, l *launch.Launch, _ driver.Events) (driver.Handle, error) {
	var task Config
	if err := driverspec.Decode(l.Config, &task); err != nil {
		return nil, driver.Permanent(err)
	}
	java, err := findJava()
	if err != nil {
		return nil, driver.Permanent(err)
	}
	args := slices.Clone(task.JVMOptions)
	if task.ClassPath != "" {
		args = append(args, "-cp", task.ClassPath)
	}
	if task.JarPath != "" {
		args = append(args, "-jar", task.JarPath)
	}
	if task.Class != "" {
		args = append(args, task.Class)
	}
	var home []string
	if !strings.HasPrefix(java, "/usr/") && strings.Count(java, "/") > 2 {
		home = []string{filepath.Join(java, "../..")}
	}
	return d.StartProgram(ctx, l, exec.Config{
		Command: java, Args: append(args, task.Args...), WorkDir: task.WorkDir,
		PIDMode: task.PIDMode, IPCMode: task.IPCMode, CapAdd: task.CapAdd, CapDrop: task.CapDrop,
	}, exec.Extras{Folders: home})
}
