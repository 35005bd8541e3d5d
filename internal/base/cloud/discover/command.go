package discover

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

const maxOutput = 1 << 20

// commandSource runs a command by the shell, since Nomad's manual shows pipes.
func commandSource(command string) (Source, error) {
	words := strings.Fields(command)
	if len(words) == 0 {
		return Source{}, errors.New("exec= needs a command that prints the servers' addresses")
	}
	name := "exec=" + strings.SplitN(words[0], "=", 2)[0] // the rest may hold a secret
	if runtime.GOOS != "windows" {
		words = []string{"/bin/sh", "-c", command}
	}
	return Source{name, func(ctx context.Context) ([]string, error) { return run(ctx, words) }}, nil
}

func run(ctx context.Context, words []string) ([]string, error) {
	var printed, complaint boundedText
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &printed, &complaint, time.Second
	endWithChildren(cmd)
	err := cmd.Run()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("it did not end in time: %w", ctx.Err())
	} else if err != nil {
		return nil, fmt.Errorf("%w: %.300s", err, strings.TrimSpace(string(complaint.text)))
	}
	found := strings.Fields(strings.ReplaceAll(string(printed.text), `"`, " "))
	for _, address := range found {
		_, notAddress := netip.ParseAddr(strings.Trim(address, "[]"))
		_, notWithPort := netip.ParseAddrPort(address)
		if notAddress != nil && notWithPort != nil {
			return nil, fmt.Errorf("it printed %.60q, and must print only IP addresses, with or without a port", address)
		}
	}
	return found, nil
}

type boundedText struct{ text []byte }

func (b *boundedText) Write(data []byte) (int, error) {
	if len(b.text)+len(data) > maxOutput {
		return 0, errors.New("it printed over 1 MiB")
	}
	b.text = append(b.text, data...)
	return len(data), nil
}
