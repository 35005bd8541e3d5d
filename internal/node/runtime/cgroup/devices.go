//go:build linux

package cgroup

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"github.com/moby/sys/userns"
	"golang.org/x/sys/unix"
)

// Any matches every major or minor number.
const Any = -1

// Device is a device, or a family of them, that a task may use.
type Device struct {
	Type         byte // 'c' or 'b'
	Major, Minor int64
	Access       string // of "rwm": read, write, mknod
}

func (d Device) String() string {
	part := func(n int64) string {
		if n == Any {
			return "*"
		}
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%c %s:%s %s", d.Type, part(d.Major), part(d.Minor), d.Access)
}

// AllowOnly denies the group every device but those listed.
func (g Group) AllowOnly(devices []Device) error {
	if userns.RunningInUserNS() {
		return nil // the kernel refuses such rules there, and lets nobody make a device
	}
	var err error
	switch {
	case g.LegacyDir("devices") != "":
		settings := []setting{{file: "devices.deny", value: "a"}}
		for _, device := range devices {
			settings = append(settings, setting{file: "devices.allow", value: device.String()})
		}
		err = g.createLegacy("devices", settings)
	case g.Unified() != "":
		err = attachFilter(g.Unified(), deviceFilter(devices))
	default:
		err = errors.New("the kernel offers no devices cgroup controller")
	}
	if err != nil {
		return fmt.Errorf("restrict the task's devices: %w", err)
	}
	return nil
}

// instruction is struct bpf_insn on a little-endian machine.
type instruction struct {
	op, registers uint8
	offset        int16
	value         int32
}

// deviceFilter is the eBPF program that cgroup v2 asks about each use of a
// device. Its argument is {access<<16 | type, major, minor}; 1 allows.
func deviceFilter(devices []Device) []instruction {
	const (
		load      = unix.BPF_LDX | unix.BPF_MEM | unix.BPF_W
		and       = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
		shift     = unix.BPF_ALU | unix.BPF_RSH | unix.BPF_K
		set       = unix.BPF_ALU64 | unix.BPF_MOV | unix.BPF_K
		ifDiffers = unix.BPF_JMP | unix.BPF_JNE | unix.BPF_K
		ifAnyBit  = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
		exit      = unix.BPF_JMP | unix.BPF_EXIT

		fromArgument               = 1 << 4
		kind, access, major, minor = 2, 3, 4, 5 // registers
	)
	program := []instruction{
		{load, kind | fromArgument, 0, 0}, {and, kind, 0, 0xffff},
		{load, access | fromArgument, 0, 0}, {shift, access, 0, 16},
		{load, major | fromArgument, 4, 0},
		{load, minor | fromArgument, 8, 0},
	}
	for _, d := range devices {
		tests := []instruction{{ifDiffers, kind, 0, unix.BPF_DEVCG_DEV_CHAR}}
		if d.Type == 'b' {
			tests[0].value = unix.BPF_DEVCG_DEV_BLOCK
		}
		var forbidden int32
		for letter, bit := range map[rune]int32{
			'r': unix.BPF_DEVCG_ACC_READ, 'w': unix.BPF_DEVCG_ACC_WRITE, 'm': unix.BPF_DEVCG_ACC_MKNOD,
		} {
			if !strings.ContainsRune(d.Access, letter) {
				forbidden |= bit
			}
		}
		if forbidden != 0 {
			tests = append(tests, instruction{ifAnyBit, access, 0, forbidden})
		}
		if d.Major != Any {
			tests = append(tests, instruction{ifDiffers, major, 0, int32(d.Major)})
		}
		if d.Minor != Any {
			tests = append(tests, instruction{ifDiffers, minor, 0, int32(d.Minor)})
		}
		for i := range tests {
			tests[i].offset = int16(len(tests) - i + 1) // to the next device
		}
		program = append(append(program, tests...), instruction{op: set, value: 1}, instruction{op: exit})
	}
	return append(program, instruction{op: set}, instruction{op: exit})
}

func attachFilter(dir string, program []instruction) error {
	license := []byte("Apache\x00")
	load := struct {
		kind, count           uint32
		instructions, license unsafe.Pointer
	}{unix.BPF_PROG_TYPE_CGROUP_DEVICE, uint32(len(program)), unsafe.Pointer(&program[0]), unsafe.Pointer(&license[0])}
	fd, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_PROG_LOAD, uintptr(unsafe.Pointer(&load)), unsafe.Sizeof(load))
	for errno == unix.EAGAIN { // a signal interrupted the verifier
		fd, _, errno = unix.Syscall(unix.SYS_BPF, unix.BPF_PROG_LOAD, uintptr(unsafe.Pointer(&load)), unsafe.Sizeof(load))
	}
	runtime.KeepAlive(&load)
	if errno != 0 {
		return fmt.Errorf("load the device filter (the kernel needs CONFIG_CGROUP_BPF): %w", errno)
	}
	defer func() { _ = unix.Close(int(fd)) }()
	target, err := unix.Open(dir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(target) }()
	// With no flags, this replaces an earlier filter, and nothing below the group can override it.
	attach := struct{ target, program, kind, flags uint32 }{uint32(target), uint32(fd), unix.BPF_CGROUP_DEVICE, 0}
	_, _, errno = unix.Syscall(unix.SYS_BPF, unix.BPF_PROG_ATTACH, uintptr(unsafe.Pointer(&attach)), unsafe.Sizeof(attach))
	if errno != 0 {
		return fmt.Errorf("attach the device filter: %w", errno)
	}
	return nil
}
