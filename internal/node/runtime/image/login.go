//go:build linux

package image

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"caravan/internal/base/textfile"
)

// Login is what a registry is shown.
type Login struct {
	Username, Password string
	IdentityToken      string // traded for an access token
	RegistryToken      string // an access token
	Source             string // where it came from, for messages
}

// Anonymous reports whether there is nothing to show.
func (l Login) Anonymous() bool { return l == Login{Source: l.Source} }

// Logins says where to look for a login, in this order.
type Logins struct {
	// Task is the task's auth block, and TaskHost the only registry that it is for.
	Task     Login
	TaskHost string
	// ConfigFile is a Docker config.json, and Helper the NAME of a docker-credential-NAME.
	ConfigFile, Helper string
}

// A slow helper is waited for briefly, and for longer only once an anonymous pull has been refused.
const helperGrace, helperTimeout = 2 * time.Second, 30 * time.Second

// Attempt calls try with the host's login, and if there is none or it is
// refused, with none. A refusal then also tells what each source of logins said.
// try calls its argument only when the registry asks for a login.
func (l Logins) Attempt(ctx context.Context, host string, try func(login func() Login) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var found, shown Login
	var notes []string
	done, searching := make(chan struct{}), false
	err := try(func() Login {
		if !searching {
			searching = true
			go func() {
				defer close(done)
				found, notes = l.find(ctx, host)
			}()
			select {
			case <-done:
				shown = found
			case <-time.After(helperGrace):
			}
		}
		return shown
	})
	if !IsRefusal(err) {
		return err
	} else if !searching {
		return fmt.Errorf("%w; check the image's name and tag", err)
	}
	<-done
	if !shown.Anonymous() {
		if try(func() Login { return Login{} }) == nil {
			return nil
		}
	} else if !found.Anonymous() {
		err = try(func() Login { return found })
		if !IsRefusal(err) {
			return err
		}
	}
	if !found.Anonymous() {
		return fmt.Errorf("%w; check the image's name, and the login from %s", err, found.Source)
	}
	notes = append(notes, "check the image's name, or give the task an auth block, "+
		"or set auth.config or auth.helper in the plugin's config")
	return fmt.Errorf("%w; there is no login for %s: %s", err, host, strings.Join(notes, "; "))
}

// find returns the first login for a host, and what the sources before it said.
func (l Logins) find(ctx context.Context, host string) (Login, []string) {
	var notes []string
	if !l.Task.Anonymous() {
		if l.TaskHost == host {
			l.Task.Source = "the task's auth block"
			return l.Task, nil
		}
		notes = append(notes, "the task's auth block is for "+l.TaskHost)
	}
	config, err := readDockerConfig(l.ConfigFile)
	if err != nil {
		notes = append(notes, err.Error())
	}
	helper := func(name string) func() (Login, error) {
		return func() (Login, error) { return askHelper(ctx, name, host) }
	}
	for _, source := range []func() (Login, error){
		helper(forHost(config.CredHelpers, host)),
		func() (Login, error) { return forHost(config.Auths, host).login(l.ConfigFile) },
		helper(config.CredsStore),
		helper(l.Helper),
	} {
		login, err := source()
		if err != nil {
			notes = append(notes, err.Error())
		} else if !login.Anonymous() {
			return login, notes
		}
	}
	if l.ConfigFile != "" && err == nil {
		notes = append(notes, l.ConfigFile+" has none")
	}
	return Login{}, notes
}

type dockerConfig struct {
	Auths       map[string]storedLogin
	CredHelpers map[string]string
	CredsStore  string
}

type storedLogin struct {
	Auth, Username, Password, IdentityToken, RegistryToken string
}

func readDockerConfig(path string) (config dockerConfig, err error) {
	if path == "" {
		return config, nil
	}
	data, err := textfile.Read(path)
	if err != nil {
		return config, err
	}
	if json.Unmarshal(data, &config) != nil {
		// The decoder's message could quote a password.
		return dockerConfig{}, fmt.Errorf("%s is not a valid Docker config.json", path)
	}
	return config, nil
}

func forHost[T any](entries map[string]T, host string) T {
	if entry, ok := entries[host]; ok {
		return entry
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if CanonicalHost(key) == host {
			return entries[key]
		}
	}
	return *new(T)
}

func (s storedLogin) login(file string) (Login, error) {
	login := Login{s.Username, s.Password, s.IdentityToken, s.RegistryToken, file}
	if s.Auth != "" {
		plain, err := base64.StdEncoding.DecodeString(s.Auth)
		var ok bool
		login.Username, login.Password, ok = strings.Cut(string(plain), ":")
		if err != nil || !ok {
			return Login{}, fmt.Errorf("its auth in %s is not base64 of USER:PASSWORD", file)
		}
	}
	return login, nil
}

func askHelper(ctx context.Context, name, host string) (Login, error) {
	if name == "" {
		return Login{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	if host == dockerHub {
		host = "https://index.docker.io/v1/" // the name under which "docker login" stores it
	}
	program := "docker-credential-" + name
	cmd := exec.CommandContext(ctx, program, "get")
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(host), &stdout, &stderr
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()
	var answer struct{ Username, Secret string }
	switch {
	case ctx.Err() != nil:
		return Login{}, fmt.Errorf("%s gave no answer in %s", program, helperTimeout)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		if bytes.Contains(stdout.Bytes(), []byte("Secret")) {
			stdout.Reset()
		}
		return Login{}, fmt.Errorf("%s failed: %s", program, cmp.Or(brief(stdout.String()+" "+stderr.String()), err.Error()))
	case json.Unmarshal(stdout.Bytes(), &answer) != nil:
		return Login{}, fmt.Errorf("%s did not answer in JSON", program)
	case answer.Secret == "":
		return Login{}, fmt.Errorf("%s knows none", program)
	case answer.Username == "<token>":
		return Login{IdentityToken: answer.Secret, Source: program}, nil
	}
	return Login{Username: answer.Username, Password: answer.Secret, Source: program}, nil
}

// brief makes another program's words fit on a line.
func brief(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > 300 {
		return strings.ToValidUTF8(text[:300], "") + "..."
	}
	return text
}
