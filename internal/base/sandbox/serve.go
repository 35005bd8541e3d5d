package sandbox

import (
	"bufio"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
)

// Serve returns at once, unless this process is a child of the role. Then it
// calls answer for one request after another, and never returns. Call it from init.
func (r Role) Serve(answer func(*Conn) error) {
	if len(os.Args) != 1 || os.Args[0] != r.Name {
		return
	}
	if err := limitSelf(r); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	debug.SetMaxStack(int(r.Memory / 8)) // so that endless recursion is named as such
	debug.SetMemoryLimit(r.Memory * 3 / 4)
	// Reading goes on during a request, so that the child ends as soon as its parent does.
	messages := make(chan []byte, 1)
	go func() {
		in := bufio.NewReader(os.Stdin)
		for {
			message, err := readMessage(in)
			if err != nil {
				endSelf()
			}
			messages <- message
		}
	}()
	conn := &Conn{out: os.Stdout, next: func() ([]byte, error) { return <-messages, nil }, hasGrown: r.hasGrown}
	os.Stdout, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0) // what a library prints is no answer
	// The goroutine of init is locked to its thread, which makes each message cost a switch of threads.
	go func() {
		for answer(conn) == nil {
		}
		os.Exit(1)
	}()
	select {}
}

// hasGrown reports whether the process has taken much of its memory, which Go never unmaps.
func (r Role) hasGrown() bool {
	sample := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64() > uint64(r.Memory/4)
}
