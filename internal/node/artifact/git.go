//go:build linux

package artifact

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"caravan/internal/node/driver"
)

// fetchGit clones where no task can interfere, and then copies.
func fetchGit(ctx context.Context, r Request, from *source, into *folder) error {
	ref, depth := from.options["ref"], from.options["depth"]
	switch n, err := strconv.Atoi(cmp.Or(depth, "0")); {
	case err != nil || n < 0:
		return driver.Permanent(fmt.Errorf("depth %q is not a number of commits", depth))
	case strings.HasPrefix(ref, "-"):
		return driver.Permanent(fmt.Errorf("%q cannot name a branch, tag or commit", ref))
	case from.options["checksum"] != "":
		return driver.Permanent(errors.New("a git source has no checksum; pin it with the option ref = COMMIT"))
	case n == 0:
		depth = ""
	}
	if _, err := exec.LookPath("git"); err != nil {
		return errors.New("git is not on the agent's PATH; install it, or fetch an archive over HTTPS")
	}
	if limit := r.Limits.GitTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("not done after %s, the node's artifact.git_timeout", limit))
		defer cancel()
	}
	if err := os.MkdirAll(r.Scratch, 0o700); err != nil {
		return err
	}
	work, err := os.MkdirTemp(r.Scratch, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	env, err := gitEnv(r, from, work)
	if err != nil {
		return err
	}
	clone := filepath.Join(work, "clone")
	steps := [][]string{
		{"clone", "--quiet", "--", from.url.String(), clone}, {"-C", clone, "checkout", "--quiet", cmp.Or(ref, "HEAD"), "--"},
	}
	if depth != "" {
		// By a fetch, which unlike a shallow clone can take a commit too.
		steps = [][]string{
			{"init", "--quiet", clone}, {"-C", clone, "remote", "add", "--", "origin", from.url.String()},
			{"-C", clone, "fetch", "--quiet", "--depth=" + depth, "origin", cmp.Or(ref, "HEAD")},
			{"-C", clone, "checkout", "--quiet", "FETCH_HEAD"},
		}
	}
	steps = append(steps, []string{"-C", clone, "submodule", "--quiet", "update", "--init", "--recursive"})
	if _, secret := from.url.User.Password(); secret || strings.HasPrefix(from.url.Scheme, "http") {
		steps = append(steps, []string{
			"-C", clone, "remote", "set-url", "--", "origin", from.String(),
		}) // the task's files are no place for a login
	}
	for _, args := range steps {
		if err := r.Reach.within(func() error { return git(ctx, from, env, args) }); err != nil {
			return err
		}
	}
	into.single = r.Artifact.GetterMode == "file" && into.subdir != ""
	return copyTree(clone, into)
}

func gitEnv(r Request, from *source, work string) ([]string, error) {
	// Not "file" or "ext", with which a job could read the node's disk or run a program.
	env := []string{"GIT_ALLOW_PROTOCOL=https:http:ssh:git", "GIT_TERMINAL_PROMPT=0"}
	inherited := "PATH,HTTP_PROXY,HTTPS_PROXY,NO_PROXY,http_proxy,https_proxy,no_proxy,SSL_CERT_FILE," + r.Limits.SetEnvironmentVariables
	ssh := "ssh -o BatchMode=yes"
	if r.Reach.NoLogins {
		// ssh finds the home folder without HOME.
		ssh += " -F /dev/null -o IdentityFile=none"
		env = append(env, "HOME="+work, "GIT_SSH_COMMAND="+ssh)
	} else {
		inherited += ",HOME"
	}
	for name := range strings.SplitSeq(inherited, ",") {
		if value, ok := os.LookupEnv(strings.TrimSpace(name)); ok {
			env = append(env, strings.TrimSpace(name)+"="+value)
		}
	}
	if r.Artifact.GetterInsecure {
		env = append(env, "GIT_SSL_NO_VERIFY=1")
	}
	if encoded := from.options["sshkey"]; encoded != "" {
		key, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return nil, driver.Permanent(errors.New("the option sshkey must be a private key in base64"))
		}
		if err := os.WriteFile(filepath.Join(work, "key"), key, 0o600); err != nil {
			return nil, err
		}
		env = append(env, "KEY_FILE="+filepath.Join(work, "key"), "GIT_SSH_COMMAND="+ssh+` -i "$KEY_FILE"`)
	}
	return env, nil
}

func git(ctx context.Context, from *source, env, args []string) error {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Env, cmd.SysProcAttr, cmd.WaitDelay = env, &syscall.SysProcAttr{Setsid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	output, err := cmd.CombinedOutput()
	if err == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	text := strings.Join(strings.Fields(string(output)), " ")
	if login := from.url.User.String(); login != "" && login != "git" {
		text = strings.ReplaceAll(text, login, "LOGIN")
	}
	if password, _ := from.url.User.Password(); password != "" {
		text = strings.ReplaceAll(text, password, "PASSWORD")
	}
	return fmt.Errorf("git: %.500s (%w)", text, err)
}

func copyTree(dir string, into *folder) error {
	return filepath.WalkDir(dir, func(path string, found fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := found.Info()
		if err != nil {
			return err
		}
		e := entry{name: strings.TrimPrefix(path, dir), mode: info.Mode()}
		if e.mode&fs.ModeSymlink != 0 {
			e.link, err = os.Readlink(path)
			if err != nil {
				return err
			}
		} else if e.mode.IsRegular() {
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			defer file.Close()
			e.content, e.mode = file, e.mode|0o444|e.mode&0o100>>3|e.mode&0o100>>6 // whatever the agent's umask
		}
		return into.add(e)
	})
}
