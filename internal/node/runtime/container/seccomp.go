//go:build linux

package container

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/elastic/go-seccomp-bpf/arch"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// program is classic BPF over struct seccomp_data.
type program = []unix.SockFilter

// Offsets in struct seccomp_data.
const numberAt, archAt, argumentsAt = 0, 4, 16

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func branch(test uint16, value uint32, yes, no uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: yes, Jf: no}
}

func skip(count int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(count)}
}

func answer(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

// compileFilter turns a profile into the bytes that the kernel takes. A system
// call newer than our tables gets ENOSYS, so that programs fall back on an older one.
func compileFilter(profile *specs.LinuxSeccomp, goarch string) ([]byte, error) {
	fallback, err := action(profile.DefaultAction, profile.DefaultErrnoRet)
	if err != nil {
		return nil, err
	}
	code := program{load(archAt)}
	for _, family := range families(profile.Architectures, goarch) {
		section, err := compileFamily(profile, family, fallback)
		if err != nil {
			return nil, err
		}
		code = append(append(code, branch(unix.BPF_JEQ, uint32(family[0].ID), 1, 0), skip(len(section))), section...)
	}
	code = append(code, answer(unix.SECCOMP_RET_KILL_THREAD))
	if len(code) > unix.BPF_MAXINSNS {
		return nil, fmt.Errorf("the seccomp profile needs %d instructions, and the kernel takes %d", len(code), unix.BPF_MAXINSNS)
	}
	return binary.Append(nil, binary.NativeEndian, code)
}

// families returns a machine's calling conventions that the profile allows,
// grouped by the architecture that the kernel reports for them.
func families(allowed []specs.Arch, goarch string) [][]*arch.Info {
	if goarch == "arm64" {
		if slices.Contains(allowed, specs.ArchARM) {
			return [][]*arch.Info{{arch.AARCH64}, {arch.ARM}}
		}
		return [][]*arch.Info{{arch.AARCH64}}
	}
	all := [][]*arch.Info{{arch.X86_64}}
	if slices.Contains(allowed, specs.ArchX32) {
		all[0] = append(all[0], arch.X32)
	}
	if slices.Contains(allowed, specs.ArchX86) {
		all = append(all, []*arch.Info{arch.I386})
	}
	return all
}

// tableName gives one name to a call that profiles and the library's tables spell differently.
func tableName(name string) string {
	switch name {
	case "newfstatat":
		return "fstatat"
	case "sync_file_range2":
		return "arm_sync_file_range"
	}
	return name
}

func compileFamily(profile *specs.LinuxSeccomp, family []*arch.Info, fallback uint32) (program, error) {
	rules := map[string][]specs.LinuxSyscall{}
	for _, rule := range profile.Syscalls {
		for _, name := range rule.Names {
			name = tableName(name)
			rules[name] = append(rules[name], rule)
		}
	}
	blocks := map[uint32]program{}
	for _, convention := range family {
		wide := convention == arch.X86_64 || convention == arch.AARCH64
		for number, name := range convention.SyscallNumbers {
			block, err := compileCall(rules[tableName(name)], wide, fallback)
			if err != nil {
				return nil, fmt.Errorf("seccomp rule for %s: %w", name, err)
			}
			blocks[uint32(number|convention.SeccompMask)] = block
		}
	}
	unknown := program{answer(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))}
	if fallback == unix.SECCOMP_RET_ALLOW || fallback == unix.SECCOMP_RET_LOG {
		unknown = program{answer(fallback)}
	}
	var spans []span
	extend := func(from uint32, block program) {
		if len(spans) == 0 || !slices.Equal(spans[len(spans)-1].block, block) {
			spans = append(spans, span{from, block})
		}
	}
	next := uint32(0)
	for _, number := range slices.Sorted(maps.Keys(blocks)) {
		if number > next {
			extend(next, unknown)
		}
		extend(number, blocks[number])
		next = number + 1
	}
	extend(next, unknown)
	if family[0] == arch.X86_64 && len(family) == 1 {
		// Else a profile that lists what to deny could be passed by the x32 convention.
		extend(uint32(arch.X32.SeccompMask), program{answer(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))})
	}
	return append(program{load(numberAt)}, search(spans)...), nil
}

// span is a run of system call numbers that are treated alike.
type span struct {
	from  uint32
	block program
}

// search finds a call's span by halving.
func search(spans []span) program {
	if len(spans) == 1 {
		return spans[0].block
	}
	middle := len(spans) / 2
	low, high := search(spans[:middle]), search(spans[middle:])
	test := program{branch(unix.BPF_JGE, spans[middle].from, uint8(len(low)), 0)}
	if len(low) > math.MaxUint8 {
		test = program{branch(unix.BPF_JGE, spans[middle].from, 0, 1), skip(len(low))}
	}
	return slices.Concat(test, low, high)
}

// compileCall answers with the first rule whose conditions all hold.
func compileCall(rules []specs.LinuxSyscall, wide bool, fallback uint32) (program, error) {
	var block program
	for _, rule := range rules {
		verdict, err := action(rule.Action, rule.ErrnoRet)
		if err != nil {
			return nil, err
		}
		if len(rule.Args) == 0 {
			return append(block, answer(verdict)), nil
		}
		for _, conditions := range alternatives(rule.Args) {
			code := program{answer(verdict)}
			for _, condition := range slices.Backward(conditions) {
				test, err := compare(condition, wide, uint8(len(code)))
				if err != nil {
					return nil, err
				}
				code = append(test, code...)
			}
			block = append(block, code...)
		}
	}
	return append(block, answer(fallback)), nil
}

// alternatives reads conditions as runc does: all must hold, but if one argument has several, any may.
func alternatives(conditions []specs.LinuxSeccompArg) [][]specs.LinuxSeccompArg {
	seen := map[uint]bool{}
	for _, c := range conditions {
		if seen[c.Index] {
			return slices.Collect(slices.Chunk(conditions, 1))
		}
		seen[c.Index] = true
	}
	return [][]specs.LinuxSeccompArg{conditions}
}

// compare falls through when the condition holds, and else skips that many instructions more.
func compare(c specs.LinuxSeccompArg, wide bool, beyond uint8) (program, error) {
	if c.Index > 5 {
		return nil, fmt.Errorf("a system call has no argument %d", c.Index)
	}
	at := argumentsAt + 8*uint32(c.Index)
	low, high := load(at), load(at+4)
	if !wide {
		high = unix.SockFilter{Code: unix.BPF_LD | unix.BPF_IMM}
	}
	lo, hi := uint32(c.Value), uint32(c.Value>>32)
	switch c.Op {
	case specs.OpEqualTo:
		return program{high, branch(unix.BPF_JEQ, hi, 0, beyond+2), low, branch(unix.BPF_JEQ, lo, 0, beyond)}, nil
	case specs.OpNotEqual:
		return program{high, branch(unix.BPF_JEQ, hi, 0, 2), low, branch(unix.BPF_JEQ, lo, beyond, 0)}, nil
	case specs.OpMaskedEqual:
		and := func(bits uint32) unix.SockFilter {
			return unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: bits}
		}
		return program{
			high, and(hi), branch(unix.BPF_JEQ, uint32(c.ValueTwo>>32), 0, beyond+3),
			low, and(lo), branch(unix.BPF_JEQ, uint32(c.ValueTwo), 0, beyond),
		}, nil
	case specs.OpGreaterThan, specs.OpGreaterEqual:
		test := map[bool]uint16{true: unix.BPF_JGT, false: unix.BPF_JGE}[c.Op == specs.OpGreaterThan]
		return program{high, branch(unix.BPF_JGT, hi, 3, 0), branch(unix.BPF_JEQ, hi, 0, beyond+2), low, branch(test, lo, 0, beyond)}, nil
	case specs.OpLessThan, specs.OpLessEqual:
		opposite := map[bool]uint16{true: unix.BPF_JGE, false: unix.BPF_JGT}[c.Op == specs.OpLessThan]
		return program{
			high, branch(unix.BPF_JGT, hi, beyond+3, 0), branch(unix.BPF_JEQ, hi, 0, 2), low, branch(opposite, lo, beyond, 0),
		}, nil
	}
	return nil, fmt.Errorf("unknown comparison %q", c.Op)
}

func action(name specs.LinuxSeccompAction, errno *uint) (uint32, error) {
	data := uint32(unix.EPERM)
	if errno != nil {
		data = uint32(*errno) & unix.SECCOMP_RET_DATA
	}
	switch name {
	case specs.ActAllow:
		return unix.SECCOMP_RET_ALLOW, nil
	case specs.ActErrno:
		return unix.SECCOMP_RET_ERRNO | data, nil
	case specs.ActKill, specs.ActKillThread:
		return unix.SECCOMP_RET_KILL_THREAD, nil
	case specs.ActKillProcess:
		return unix.SECCOMP_RET_KILL_PROCESS, nil
	case specs.ActTrap:
		return unix.SECCOMP_RET_TRAP, nil
	case specs.ActTrace:
		return unix.SECCOMP_RET_TRACE | data, nil
	case specs.ActLog:
		return unix.SECCOMP_RET_LOG, nil
	}
	return 0, fmt.Errorf("the seccomp action %q is not supported", name)
}
