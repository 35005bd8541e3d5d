//go:build linux

package container

import (
	"encoding/binary"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/elastic/go-seccomp-bpf/arch"
	"github.com/moby/profiles/seccomp"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// judge runs a compiled profile in a BPF interpreter.
func judge(t interface{ Fatal(...any) }, profile *specs.LinuxSeccomp, goarch string) func(on *arch.Info, number int, argument uint64) uint32 {
	code, err := compileFilter(profile, goarch)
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
			numberAt: uint32(number | on.SeccompMask), archAt: uint32(on.ID), argumentsAt: uint32(argument),
			argumentsAt + 4: uint32(argument >> 32),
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
	verdict := judge(t, profile, runtime.GOARCH)
	const allow, deny, absent = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM), unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	for _, on := range conventions() {
		for _, c := range []struct {
			name     string
			argument uint64
			want     uint32
		}{
			{"read", 0, allow}, {"execve", 0, allow}, {"mount", 0, deny}, {"unshare", 0, deny}, {"keyctl", 0, deny}, {"clone3", 0, absent},
			{"clone", unix.CLONE_VM, allow}, {"clone", unix.CLONE_NEWUSER, deny}, {"socket", unix.AF_INET, allow},
			{"socket", unix.AF_VSOCK, deny},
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

// The numbers come from x/sys, which makes them from the kernel's headers.
func TestEveryNameOfTheProfileResolvesOnEveryShippedArchitecture(t *testing.T) {
	sealed.Need(t, "go")
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "golang.org/x/sys/unix").Output()
	testkit.Must(t, err)
	var names []string
	for _, rule := range seccomp.DefaultProfile().Syscalls {
		names = append(names, rule.Names...)
	}
	profile := &specs.LinuxSeccomp{
		DefaultAction: specs.ActErrno, Architectures: []specs.Arch{specs.ArchX86, specs.ArchARM},
		Syscalls: []specs.LinuxSyscall{{Names: names, Action: specs.ActAllow}},
	}
	for _, c := range []struct {
		machine, program string
		on               *arch.Info
	}{{"amd64", "amd64", arch.X86_64}, {"amd64", "386", arch.I386}, {"arm64", "arm64", arch.AARCH64}, {"arm64", "arm", arch.ARM}} {
		source, err := os.ReadFile(strings.TrimSpace(string(dir)) + "/zsysnum_linux_" + c.program + ".go")
		testkit.Must(t, err)
		verdict, checked := judge(t, profile, c.machine), 0
		for _, name := range names {
			found := regexp.MustCompile(`\sSYS_` + strings.ToUpper(name) + ` += (\d+)`).FindSubmatch(source)
			if found == nil {
				continue
			}
			checked++
			number, _ := strconv.Atoi(string(found[1]))
			if got := verdict(c.on, number, 0); got != unix.SECCOMP_RET_ALLOW {
				t.Errorf("%s: %s gives %#x", c.program, name, got)
			}
		}
		if checked < 250 {
			t.Errorf("%s: only %d names were found", c.program, checked)
		}
	}
}

func TestConditionsCompareAll64Bits(t *testing.T) {
	half := rapid.SampledFrom([]uint64{0, 1, 2, 1<<32 - 1})
	word := rapid.Custom(func(t *rapid.T) uint64 { return half.Draw(t, "high")<<32 | half.Draw(t, "low") })
	rapid.Check(t, func(t *rapid.T) {
		argument, value, second := word.Draw(t, "argument"), word.Draw(t, "value"), word.Draw(t, "second")
		for op, holds := range map[specs.LinuxSeccompOperator]bool{
			specs.OpEqualTo: argument == value, specs.OpNotEqual: argument != value, specs.OpMaskedEqual: argument&value == second,
			specs.OpLessThan: argument < value, specs.OpLessEqual: argument <= value, specs.OpGreaterThan: argument > value,
			specs.OpGreaterEqual: argument >= value,
		} {
			rule := specs.LinuxSyscall{
				Names: []string{"read"}, Action: specs.ActAllow,
				Args: []specs.LinuxSeccompArg{{Op: op, Value: value, ValueTwo: second}},
			}
			on := conventions()[0]
			verdict := judge(t, &specs.LinuxSeccomp{DefaultAction: specs.ActErrno, Syscalls: []specs.LinuxSyscall{rule}}, runtime.GOARCH)
			if allowed := verdict(on, on.SyscallNames["read"], argument) == unix.SECCOMP_RET_ALLOW; allowed != holds {
				t.Fatalf("%s: allowed is %v", op, allowed)
			}
		}
	})
}
