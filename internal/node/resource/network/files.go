//go:build linux

package network

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// DNS is the content of a resolver file.
type DNS struct {
	Servers, Searches, Options []string
}

// Files is what goes into /etc/hosts, /etc/hostname and /etc/resolv.conf.
type Files struct {
	ID, Team   string     // of those who share them, as in a Spec
	Hostname   string     // default: the host's
	Namespace  *Namespace // nil on the host's network, where hosts starts as a copy of the host's
	ExtraHosts []string   // "name:address"; the address "host-gateway" is the host's on the bridge
	DNS        DNS        // what the job sets; the node fills in the parts left empty
}

// FilePaths says where the generated files are, to be mounted into tasks.
type FilePaths struct {
	Hosts, Hostname, Resolver string
}

// WriteFiles writes the three files into dir, which no task may be able to
// replace files in. They are rewritten in place, since tasks have them mounted,
// and lines that a task appended to hosts are kept.
func (m *Manager) WriteFiles(dir string, f Files) (FilePaths, error) {
	paths := FilePaths{filepath.Join(dir, "hosts"), filepath.Join(dir, "hostname"), filepath.Join(dir, "resolv.conf")}
	if f.Hostname == "" {
		f.Hostname, _ = os.Hostname()
	}
	if err := CheckWords("the hostname", f.Hostname); err != nil {
		return paths, err
	}
	hosts, err := m.hostsLines(f)
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err != nil {
		return paths, err
	}
	defer m.lock(dir)()
	return paths, errors.Join(
		updateHosts(paths.Hosts, hosts),
		writeInPlace(paths.Hostname, f.Hostname+"\n"),
		m.WriteResolver(paths.Resolver, f),
	)
}

// CheckWords refuses text that would be more than words on one line of a generated file.
func CheckWords(what string, texts ...string) error {
	for _, text := range texts {
		if strings.ContainsFunc(text, unicode.IsControl) {
			return fmt.Errorf("%s %.100q holds a line break or another control character: remove it", what, text)
		}
	}
	return nil
}

func (m *Manager) hostsLines(f Files) ([]string, error) {
	lines := []string{
		"127.0.0.1\tlocalhost", "::1\tlocalhost ip6-localhost ip6-loopback", "ff02::1\tip6-allnodes", "ff02::2\tip6-allrouters",
	}
	if f.Namespace == nil {
		if data, err := os.ReadFile("/etc/hosts"); err == nil {
			lines = strings.Split(strings.TrimSpace(string(data)), "\n")
		}
	} else {
		for _, own := range []string{f.Namespace.IP, f.Namespace.IPv6} {
			if own != "" {
				lines = append(lines, own+"\t"+f.Hostname)
			}
		}
	}
	for _, extra := range f.ExtraHosts {
		at := strings.IndexAny(extra, ":=")
		name, text := extra[:max(at, 0)], strings.Trim(extra[at+1:], "[]")
		if text == "host-gateway" {
			text = m.Gateway().String()
		}
		// An IPv6 address may hold any text in its zone.
		if _, err := netip.ParseAddr(text); err != nil || name == "" || strings.ContainsAny(extra, "\r\n") {
			return nil, fmt.Errorf("extra_hosts entry %q is not of the form name:address", extra)
		}
		if line := text + "\t" + name; !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

// hostsLimit bounds what is read back from a file that tasks can write.
const hostsLimit = 16 << 20

// updateHosts replaces the lines generated last time, which it keeps in a file beside.
func updateHosts(path string, lines []string) error {
	generated := strings.Join(lines, "\n") + "\n"
	before, _ := os.ReadFile(path + ".generated")
	info, err := os.Stat(path)
	if err == nil && string(before) == generated {
		return nil
	}
	content := generated
	if err == nil && info.Size() < hostsLimit {
		existing, _ := os.ReadFile(path)
		ours := map[string]bool{}
		for line := range strings.Lines(string(before) + generated) {
			ours[line] = true
		}
		var kept strings.Builder
		for line := range strings.Lines(string(existing)) {
			if !ours[line] {
				kept.WriteString(line)
			}
		}
		content += kept.String()
	}
	return errors.Join(writeInPlace(path, content), writeInPlace(path+".generated", generated))
}

func writeInPlace(path, content string) error {
	info, err := os.Stat(path)
	if err == nil && info.Size() == int64(len(content)) {
		if current, _ := os.ReadFile(path); string(current) == content {
			return nil
		}
	}
	isNew := errors.Is(err, fs.ErrNotExist)
	err = os.WriteFile(path, []byte(content), 0o644)
	if err == nil && isNew {
		err = os.Chmod(path, 0o644) // whatever the umask
	}
	return err
}

// WriteResolver writes a resolver file alone, for a task with DNS settings of its own.
func (m *Manager) WriteResolver(path string, f Files) error {
	namespace, dns := f.Namespace, f.DNS
	if err := errors.Join(CheckWords("the DNS search domain", dns.Searches...), CheckWords("the DNS option", dns.Options...)); err != nil {
		return err
	}
	defaults := HostDNS("/etc/resolv.conf")
	if namespace != nil && namespace.DNS != nil {
		defaults = *namespace.DNS
	} else if len(dns.Servers) == 0 {
		builtIn, err := m.builtInResolver(f, filepath.Dir(path))
		switch {
		case err != nil:
			return err
		case builtIn.IsValid():
			defaults.Servers = []string{builtIn.String()}
		case namespace != nil:
			defaults.Servers = reachable(defaults.Servers)
		}
	}
	var text strings.Builder
	for _, server := range orDefault(dns.Servers, defaults.Servers) {
		if _, err := netip.ParseAddr(server); err != nil || strings.ContainsAny(server, "\r\n") {
			return fmt.Errorf("DNS server %q is not an IP address", server)
		}
		text.WriteString("nameserver " + server + "\n")
	}
	if searches := orDefault(dns.Searches, defaults.Searches); len(searches) > 0 {
		text.WriteString("search " + strings.Join(searches, " ") + "\n")
	}
	if options := orDefault(dns.Options, defaults.Options); len(options) > 0 {
		text.WriteString("options " + strings.Join(options, " ") + "\n")
	}
	return writeInPlace(path, text.String())
}

func orDefault(values, defaults []string) []string {
	if len(values) > 0 {
		return values
	}
	return defaults
}

// reachable drops the host's loopback resolvers, and falls back on those behind systemd-resolved.
func reachable(servers []string) []string {
	isLoopback := func(server string) bool {
		address, err := netip.ParseAddr(server)
		return err != nil || address.IsLoopback()
	}
	return orDefault(slices.DeleteFunc(servers, isLoopback),
		slices.DeleteFunc(HostDNS("/run/systemd/resolve/resolv.conf").Servers, isLoopback))
}

// HostDNS reads a resolver file. A missing one is empty.
func HostDNS(path string) DNS {
	var dns DNS
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		switch fields[0] {
		case "nameserver":
			if _, err := netip.ParseAddr(fields[1]); err == nil {
				dns.Servers = append(dns.Servers, fields[1])
			}
		case "search", "domain":
			dns.Searches = fields[1:]
		case "options":
			dns.Options = append(dns.Options, fields[1:]...)
		}
	}
	return dns
}
