package compose

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/compose-spec/compose-go/v2/types"
	"golang.org/x/text/unicode/norm"

	"caravan/internal/spec/syntax"
)

const (
	// mostCarried bounds the files that travel with a job, which every version of it and every node that runs it holds.
	mostCarried = 1 << 20
	mostFiles   = 200
	// mostSecret is what one variable holds.
	mostSecret = 64 << 10
)

// literalFile adds a template that gives exactly this content.
func (s *service) literalFile(destination string, content []byte) *block {
	template, text := s.task.add("template").put("destination", destination), string(content)
	if !isText(text) || !norm.NFC.IsNormalString(text) || strings.TrimSpace(text) == "" {
		return template.put("data", fmt.Sprintf("{{ base64Decode %q }}", base64.StdEncoding.EncodeToString(content)))
	}
	if strings.Contains(text, "{{") {
		left := "[[caravan"
		for strings.Contains(text, left) {
			left += "_"
		}
		template.put("left_delimiter", left)
	}
	return template.put("data", lines(text))
}

func isText(content string) bool {
	return utf8.ValidString(content) && !strings.ContainsRune(content, 0)
}

// own gives a template the mode and the owner that a config or a secret asks for.
func (s *service) own(at syntax.Pos, template *block, use types.FileReferenceConfig, usual fs.FileMode) {
	template.at = at
	if use.Mode != nil {
		usual = fs.FileMode(*use.Mode)
	}
	if usual != 0o644 {
		template.put("perms", fmt.Sprintf("%03o", usual.Perm()))
	}
	for _, id := range [][2]string{{"uid", use.UID}, {"gid", use.GID}} {
		number, err := strconv.Atoi(cmp.Or(id[1], "0"))
		if err != nil {
			s.fail(at, "%s must be a number, and not %q", id[0], id[1])
		}
		template.set(id[0], number)
	}
}

// place returns where in the task's folder a mounted file is kept.
func (s *service) place(folder, target string) string {
	return folder + "/" + strings.Map(safeInPath, path.Base(target)) + "-" + s.fingerprint(target)[:6]
}

func safeInPath(r rune) rune {
	if keepNameRunes(r) == '_' || r == '-' {
		return r
	}
	return '_'
}

// mountOwn mounts something of the task's folder, read-only.
func (s *service) mountOwn(place, target string) {
	if strings.Contains(target, ":") {
		s.config.add("mount").put("type", "bind").put("source", place).put("target", target).put("readonly", true)
	} else {
		s.binds = append(s.binds, place+":"+target+":ro")
	}
}

// carry has a file, or the files of a folder, travel with the job.
func (s *service) carry(at syntax.Pos, source string, use types.FileReferenceConfig) {
	place, count := s.place("local", use.Target), 0
	add := func(destination string, file fs.File, err error) error {
		if err != nil {
			return err
		}
		defer file.Close()
		content, info, err := readUpTo(file, mostCarried-s.carried)
		s.carried, count = s.carried+len(content), count+1
		if err == nil && (s.carried > mostCarried || count > mostFiles) {
			err = fmt.Errorf("a job takes up to %d files a mount and %d MiB in all; build them into the image", mostFiles, mostCarried>>20)
		}
		if err == nil {
			// As git keeps it, so that two checkouts give one job.
			s.own(at, s.literalFile(destination, content), use, map[bool]fs.FileMode{false: 0o644, true: 0o755}[info.Mode()&0o100 != 0])
		}
		return err
	}
	var err error
	if isFolder(source) {
		place += "-" + s.fingerprint(namesIn(source))[:6] // the disk is sticky, and would keep a file that was removed
		err = eachFile(source, func(name string, file fs.File, err error) error { return add(place+"/"+name, file, err) })
	} else {
		file, cause := openRegular(source, os.Stat, os.Open)
		err = add(place, file, cause)
	}
	if err != nil {
		s.fail(at, "%s cannot travel with the job: %v", s.shown(source), err)
	}
	s.mountOwn(place, use.Target)
}

// namesIn lists a folder's files, up to one more than may travel.
func namesIn(dir string) (names []string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error { // eachFile reports a failure
		if err != nil || len(names) > mostFiles {
			return fs.SkipAll
		}
		if !entry.IsDir() {
			names = append(names, name)
		}
		return nil
	})
	return names
}

// eachFile follows no link out of the folder, since a container would not see that file either.
func eachFile(dir string, take func(name string, file fs.File, err error) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if strings.Contains(name, "${") {
			return fmt.Errorf("the name %q holds ${", name)
		}
		file, err := openRegular(name, root.Stat, root.Open)
		return take(name, file, err)
	})
}

// openRegular looks first, since to open a pipe would wait for good.
func openRegular(name string, stat func(string) (fs.FileInfo, error), open func(string) (*os.File, error)) (*os.File, error) {
	info, err := stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New(name + " is not a plain file")
	}
	return open(name)
}

// readUpTo gives one byte more if the file is larger.
func readUpTo(file fs.File, limit int) ([]byte, fs.FileInfo, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	return content, info, err
}

// stored is a template that gives one item of a variable.
func stored(path, item, filter string) string {
	return fmt.Sprintf("{{ with nomadVar `%s` }}{{ (index . `%s`).Value%s }}{{ end }}", path, item, filter)
}

// fromCluster mounts an external config or secret, which is an item of the job's variable.
func (s *service) fromCluster(at syntax.Pos, object types.FileObjectConfig, use types.FileReferenceConfig) {
	if strings.Map(safeInPath, object.Name) != object.Name {
		s.fail(at, "the name %q may hold only letters, digits and - _ .", object.Name)
	}
	if s.source.Live {
		s.fail(at, `%s is external, and the agent of "up" starts with no variables; give it a file`, use.Source)
	}
	s.mountStored(at, stored("nomad/jobs/"+s.project.Name, object.Name, ""), use)
}

func (s *service) mountStored(at syntax.Pos, data string, use types.FileReferenceConfig) {
	place := s.place("secrets", use.Target)
	s.own(at, s.task.add("template").put("destination", place).put("data", data).put("error_on_missing_key", true), use, 0o444)
	s.mountOwn(place, use.Target)
}

const fileKeys = "name file environment content external labels"

func (s *service) configFile(use types.FileReferenceConfig) {
	at, object := s.where("configs", "="+use.Source), types.FileObjectConfig(s.project.Configs[use.Source])
	s.nameUnused(object, fileKeys, "configs", use.Source)
	use.Target = path.Join("/", cmp.Or(use.Target, use.Source))
	switch {
	case bool(object.External):
		s.fromCluster(at, object, use)
	case object.File == "":
		s.checkIsSet(at, object)
		place := s.place("local", use.Target)
		s.own(at, s.literalFile(place, []byte(object.Content)), use, 0o444)
		s.mountOwn(place, use.Target)
	case s.source.Sealed:
		s.fail(at, "the config %s: %s", use.Source, noFiles)
	default:
		s.job.Uses = append(s.job.Uses, object.File)
		_, missing := os.Stat(object.File)
		if s.source.Live && missing == nil && use.Mode == nil && use.UID+use.GID == "" {
			s.hostPath(at, types.ServiceVolumeConfig{Source: object.File, Target: use.Target, ReadOnly: true})
		} else {
			s.carry(at, object.File, use)
		}
	}
}

func (s *service) checkIsSet(at syntax.Pos, object types.FileObjectConfig) {
	if _, set := s.project.Environment[object.Environment]; object.Environment != "" && !set {
		s.fail(at, "its content is the variable %s, which is not set", object.Environment)
	}
}

func (s *service) secret(use types.FileReferenceConfig) {
	at, object := s.where("secrets", "="+use.Source), types.FileObjectConfig(s.project.Secrets[use.Source])
	s.nameUnused(object, fileKeys, "secrets", use.Source)
	if !path.IsAbs(use.Target) {
		use.Target = path.Join("/run/secrets", cmp.Or(use.Target, use.Source))
	}
	if object.External {
		s.fromCluster(at, object, use)
		return
	}
	if s.source.Sealed {
		s.fail(at, "a server stores no secret for a project that it only reads: mark %s external, and put it in the variable nomad/jobs/%s",
			use.Source, s.project.Name)
		return
	}
	s.checkIsSet(at, object)
	content, filter := s.project.Environment[object.Environment], ""
	if object.File != "" {
		s.job.Uses = append(s.job.Uses, object.File)
		content = s.readSecret(at, object.File)
	}
	if !isText(content) {
		content, filter = base64.StdEncoding.EncodeToString([]byte(content)), " | base64Decode"
	}
	// Only this task may read there.
	variable := strings.Join([]string{"nomad/jobs", s.project.Name, label(s.owner.Name), label(s.Name)}, "/")
	s.keep(at, variable, use.Source, content)
	s.mountStored(at, stored(variable, use.Source, filter), use)
}

func (s *service) readSecret(at syntax.Pos, name string) string {
	file, err := openRegular(name, os.Stat, os.Open)
	var content []byte
	if err == nil {
		defer file.Close()
		content, _, err = readUpTo(file, mostSecret)
	}
	if err != nil {
		s.fail(at, "the secret cannot be read: %v", err)
	}
	return string(content)
}

func (s *service) keep(at syntax.Pos, variable, item, content string) {
	if s.job.Secrets == nil {
		s.job.Secrets = map[string]map[string]string{}
	}
	if s.job.Secrets[variable] == nil {
		s.job.Secrets[variable] = map[string]string{}
	}
	s.job.Secrets[variable][item] = content
	size := 0
	for name, value := range s.job.Secrets[variable] {
		size += len(name) + len(value)
	}
	if size > mostSecret {
		s.fail(at, "the secrets of a service may have %d KiB in all", mostSecret>>10)
	}
	if len(variable) > 128 {
		s.fail(at, "the secret's variable %s has a path of over 128 characters; shorten the project's name or the service's", variable)
	}
}
