package settings

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
	"caravan/internal/spec/jobcheck"
	"caravan/internal/testkit"
)

const ledger = "testdata/settings.txt"

// setting is a field, and the way to it from a job, a driver's config or the agent's configuration.
type setting struct {
	root string // "job", "agent" or a driver
	path []reflect.StructField
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("hcl"), ",")
	return key
}

func (s setting) field() reflect.StructField { return s.path[len(s.path)-1] }

// blockOf returns the struct that a field holds one or more of, or nil.
func blockOf(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	return t
}

// walk returns every setting by "TYPE KEY". It does not enter a block that is marked as a whole.
func walk(marks map[string]string) map[string]setting {
	type step struct {
		setting
		block reflect.Type
	}
	queue := []step{{setting{root: "job"}, reflect.TypeFor[model.Job]()}, {setting{root: "agent"}, reflect.TypeFor[config.Agent]()}}
	for _, driver := range builtin.Descriptors.Names() {
		queue = append(queue, step{setting{root: driver}, builtin.Descriptors.Named(driver).Schema()})
	}
	found, entered := map[string]setting{}, map[reflect.Type]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if entered[at.block] {
			continue
		}
		entered[at.block] = true
		for field := range at.block.Fields() {
			name, s := at.block.String()+" "+keyOf(field), setting{at.root, append(slices.Clone(at.path), field)}
			switch inner := blockOf(field.Type); {
			case keyOf(field) == "":
			case inner == nil || marks[name] != "":
				found[name] = s
			default:
				queue = append(queue, step{s, inner})
			}
		}
	}
	return found
}

func readMarks(t *testing.T) map[string]string {
	text, err := os.ReadFile(ledger)
	testkit.Must(t, err)
	marks, block := map[string]string{}, ""
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		switch {
		case len(words) == 0 || words[0] == "#":
		case len(words) == 1:
			block = words[0]
		default:
			for _, key := range words[1:] {
				if marks[block+" "+key] != "" {
					t.Errorf("%s %s is marked twice", block, key)
				}
				marks[block+" "+key] = words[0]
			}
		}
	}
	return marks
}

// readTests returns the text of the file that holds each test or scheduler case, by its name.
func readTests(t *testing.T) map[string]string {
	tests, declaration := map[string]string{}, regexp.MustCompile(`(?m)^func (Test\w+)\(`)
	for _, root := range []string{"../../../e2e", "../../../internal"} {
		testkit.Must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			scenario, isScenario := strings.CutPrefix(filepath.ToSlash(path), "../../../internal/server/schedule/testdata/")
			if err != nil || !isScenario && !strings.HasSuffix(path, "_test.go") {
				return err
			}
			text, err := os.ReadFile(path)
			for _, match := range declaration.FindAllSubmatch(text, -1) {
				tests[string(match[1])] += string(text)
			}
			if isScenario {
				tests["TestCases/"+strings.TrimSuffix(scenario, ".txt")] = string(text)
			}
			return err
		}))
	}
	return tests
}

func TestNoSettingIsIgnoredInSilence(t *testing.T) {
	marks, tests := readMarks(t), readTests(t)
	settings := walk(marks)
	for name := range marks {
		if settings[name].path == nil {
			t.Errorf("%s lists %s, which is no setting", ledger, name)
		}
	}
	for name, s := range settings {
		key := keyOf(s.field())
		switch mark := marks[name]; mark {
		case "":
			t.Errorf("%s is not in %s: name the test that shows it obeyed, or warn of it", name, ledger)
		case "warned", "refused":
			if !s.isAnswered(t, mark == "refused") {
				t.Errorf("%s is marked as %s, and is not", name, mark)
			}
		default:
			source, exists := tests[mark]
			if !exists || !strings.Contains(source, key) && !strings.Contains(source, s.field().Name) {
				t.Errorf("%s: there is no %s, or its file does not name the key", name, mark)
			}
		}
	}
}

// isAnswered reports whether giving the setting adds a warning, or a refusal.
func (s setting) isAnswered(t *testing.T, refused bool) bool {
	switch s.root {
	case "job":
		without := s.problems(false)
		return slices.ContainsFunc(s.problems(true), func(p jobcheck.Problem) bool {
			isOld := slices.ContainsFunc(without, func(old jobcheck.Problem) bool { return old.Message == p.Message })
			return !isOld && refused == (p.Severity != jobcheck.Warning)
		})
	case "agent":
		var value any = "1s"
		if s.field().Type.Kind() == reflect.Bool {
			value = !s.isOnByDefault()
		}
		text, err := json.Marshal(s.asObject(value))
		testkit.Must(t, err)
		file := filepath.Join(t.TempDir(), "agent.json")
		testkit.Must(t, os.WriteFile(file, text, 0o600))
		c, err := config.FromFlags([]string{"-dev", "-config", file})
		return refused == (err != nil) && (refused || len(c.Notes) > 0)
	}
	return slices.ContainsFunc(builtin.Descriptors.Named(s.root).Check(s.asObject("1")), func(p driverspec.Problem) bool {
		return p.Ignored != refused && strings.Contains(p.Message, keyOf(s.field()))
	})
}

func (s setting) isOnByDefault() bool {
	at := reflect.ValueOf(config.Default())
	for _, field := range s.path {
		at = enter(at).FieldByIndex(field.Index)
	}
	return at.Bool()
}

func (s setting) asObject(value any) map[string]any {
	for _, field := range slices.Backward(s.path) {
		if field.Type == reflect.TypeFor[config.Plugins]() {
			for name, block := range value.(map[string]any) {
				value = map[string]any{name: map[string]any{"config": block}}
			}
		}
		value = map[string]any{keyOf(field): value}
	}
	return value.(map[string]any)
}

// problems inspects a job that has the blocks around the setting, and the setting itself if given.
func (s setting) problems(given bool) []jobcheck.Problem {
	job := &model.Job{ID: "j", TaskGroups: []*model.TaskGroup{{Name: "g", Tasks: []*model.Task{{Name: "t", Driver: "exec"}}}}}
	job.TaskGroups[0].Volumes = map[string]*model.VolumeRequest{"x": {Type: model.VolumeTypeHost}}
	at := reflect.ValueOf(job)
	for _, field := range s.path {
		block := enter(at)
		if gateway, ok := block.Addr().Interface().(*model.ConsulGateway); ok {
			gateway.Ingress = &model.ConsulIngressConfigEntry{}
		}
		at = block.FieldByIndex(field.Index)
	}
	if given {
		fill(at)
	}
	job.SetDefaults()
	return jobcheck.Inspect(job, builtin.Descriptors)
}

// enter returns the value that a pointer, list or map of pointers holds, which it makes if need be.
func enter(v reflect.Value) reflect.Value {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return enter(v.Elem())
	case reflect.Slice:
		if v.Len() == 0 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		return enter(v.Index(0))
	case reflect.Map:
		if v.Len() > 0 {
			return enter(v.MapIndex(v.MapKeys()[0]))
		}
		element := reflect.New(v.Type().Elem()).Elem()
		inner := enter(element)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("x"), element)
		return inner
	}
	return v
}

func fill(v reflect.Value) {
	v = enter(v)
	switch {
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			if field.Kind() == reflect.String {
				fill(field)
			}
		}
	case v.Kind() == reflect.String:
		v.SetString("x")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(7)
	case v.CanUint():
		v.SetUint(7)
	}
}
