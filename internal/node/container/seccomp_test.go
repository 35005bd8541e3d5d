//go:build linux

package container

import (
	"encoding/binary"
	"runtime"
	"testing"

	"github.com/elastic/go-seccomp-bpf/arch"
	"github.com/moby/profiles/seccomp"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"caravan/internal/testkit"
)

// judge runs a compiled profile in a BPF interpreter.
func judge(t interface{ Fatal(...any) }, profile *specs.LinuxSeccomp) func(on *arch.Info, number int, argument uint64) uint32 {
	code, err := compileFilter(profile)
	if err != nil {
		t.Fatal(err)
	}
	raw := make([]bpf.RawInstruction, len(code)/unix.SizeofSockFilter)
	if _, err := binary.Decode(code, binary.NativeEndian, raw); err != nil {
		t.Fatal(err)
	}
	instructions, _ := bpf.Disassemble(raw)
	machine, err := bpf.NewVM(instructions)
	if err != nil {
		t.Fatal(err)
	}
	return func(on *arch.Info, number int, argument uint64) uint32 {
		data := make([]byte, 64) // the interpreter reads each word as big-endian
		for offset, word := range map[int]uint32{
			numberAt: uint32(number | on.SeccompMask), archAt: uint32(on.ID), argumentsAt: uint32(argument), argumentsAt + 4: uint32(argument >> 32),
		} {
			binary.BigEndian.PutUint32(data[offset:], word)
		}
		verdict, err := machine.Run(data)
		if err != nil {
			t.Fatal(err)
		}
		return uint32(verdict)
	}
}

func conventions() []*arch.Info {
	if runtime.GOARCH == "arm64" {
		return []*arch.Info{arch.AARCH64, arch.ARM}
	}
	return []*arch.Info{arch.X86_64, arch.I386, arch.X32}
}

func TestDefaultProfileHoldsForEveryCallingConvention(t *testing.T) {
	profile, err := seccomp.GetDefaultProfile(NewSpec())
	testkit.Must(t, err)
	verdict := judge(t, profile)
	const allow, deny, absent = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM), unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	for _, on := range conventions() {
		for _, c := range []struct {
			name     string
			argument uint64
			want     uint32
		}{
			{"read", 0, allow}, {"execve", 0, allow}, {"mount", 0, deny}, {"unshare", 0, deny}, {"keyctl", 0, deny}, {"clone3", 0, absent},
			{"clone", unix.CLONE_VM, allow}, {"clone", unix.CLONE_NEWUSER, deny}, {"socket", unix.AF_INET, allow}, {"socket", unix.AF_VSOCK, deny},
		} {
			number, known := on.SyscallNames[c.name]
			if got := verdict(on, number, c.argument); !known || got != c.want {
				t.Errorf("%s: %s(%#x) gives %#x, want %#x", on.Name, c.name, c.argument, got, c.want)
			}
		}
		if got := verdict(on, 9999, 0); got != absent {
			t.Errorf("%s: a call of a future kernel gives %#x, want ENOSYS", on.Name, got)
		}
	}
	if _, known := arch.ARM.SyscallNames["set_tls"]; known && runtime.GOARCH == "arm64" && verdict(arch.ARM, 0xf0005, 0) != allow {
		t.Error("a 32-bit ARM program cannot call set_tls")
	}
}

func TestConditionsCompareAll64Bits(t *testing.T) {
	half := rapid.SampledFrom([]uint64{0, 1, 2, 1<<32 - 1})
	word := rapid.Custom(func(t *rapid.T) uint64 { return half.Draw(t, "high")<<32 | half.Draw(t, "low") })
	rapid.Check(t, func(t *rapid.T) {
		argument, value, second := word.Draw(t, "argument"), word.Draw(t, "value"), word.Draw(t, "second")
		for op, holds := range map[specs.LinuxSeccompOperator]bool{
			specs.OpEqualTo: argument == value, specs.OpNotEqual: argument != value, specs.OpMaskedEqual: argument&value == second,
			specs.OpLessThan: argument < value, specs.OpLessEqual: argument <= value, specs.OpGreaterThan: argument > value, specs.OpGreaterEqual: argument >= value,
		} {
			rule := specs.LinuxSyscall{Names: []string{"read"}, Action: specs.ActAllow, Args: []specs.LinuxSeccompArg{{Op: op, Value: value, ValueTwo: second}}}
			on := conventions()[0]
			verdict := judge(t, &specs.LinuxSeccomp{DefaultAction: specs.ActErrno, Syscalls: []specs.LinuxSyscall{rule}})
			if allowed := verdict(on, on.SyscallNames["read"], argument) == unix.SECCOMP_RET_ALLOW; allowed != holds {
				t.Fatalf("%s: allowed is %v", op, allowed)
			}
		}
	})
}
