package schedule_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"caravan/internal/base/cputime"
	"caravan/internal/base/limits"
	"caravan/internal/feature/why/diagnose"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/node/launch"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/jobcheck"
)

var (
	extremesFor  = flag.Duration("extremes.for", 0, "go on with new seeds for so long")
	extremesFrom = flag.Uint64("extremes.from", 0, "the first seed")
)

var (
	extremeNumbers   = []int64{math.MinInt64, -1 << 31, -1, 0, 1, 2, 10, 100, 101, 1000, 65535, 65536, 1 << 20, 1<<31 - 1, 1 << 31, math.MaxInt64}
	extremeDurations = []time.Duration{math.MinInt64, -1, 0, 1, time.Millisecond, time.Second, time.Hour, limits.MaxDuration, math.MaxInt64}
	extremeTexts     = []string{
		"", " ", "a", "g", "t", "http", "0", "-1", "true", "*", "..", "../x", "/", "a\nb", "\x00", "é", "[", "${", "${A}", "${A}${A}${B}${B}", "${meta.a}",
		"${node.unique.name}", "${attr.kernel.name}", "${TASKGROUP}${JOB}${BASE}", "{{", "{{ range loop 9 }}", strings.Repeat("x", 512), strings.Repeat("${A}", 20_000),
		strings.Repeat("a,", 50_000), strings.Repeat("(?:a?){1000}", 4), strings.Repeat("(?:a?){1000}", 10), strings.Repeat("*a", 250), strings.Repeat("{{if 1}}", 20_000),
		"0 0 1 11-2 *", "* * * * * * *", "0 0 31 2,4 *", "Europe/Paris", "regexp", "version", "semver", ">= 1", "set_contains", "set_contains_any", "distinct_hosts",
		"distinct_property", "is_set", "host", "bridge", "none", "cni/x", "csi", "prestart", "poststop", "tcp", "script", "nomad", "consul", "docker", "exec",
		"service", "batch", "system", "sysbatch", "fibonacci", "exponential", "constant", "manual", "delay", "signal", "SIGHUP",
	}
)

const everyBlock = `job "j" {
  type = %q
  %s
  meta { A = "a" }
  constraint {
    attribute = "${attr.kernel.name}"
    operator  = "regexp"
    value     = "lin.*"
  }
  group "g" {
    network {
      port "http" {}
    }
    volume "v" {
      type   = "host"
      source = "v"
    }
    service {
      name = "s"
      port = "http"
      check {
        type     = "tcp"
        interval = "9s"
        timeout  = "1s"
      }
    }
    task "t" {
      driver = "raw_exec"
      config {
        command = "${A}"
        args    = ["${B}"]
      }
      env {
        A = "${B}${B}"
        B = "${NOMAD_META_A}"
      }
      template {
        data        = "x"
        destination = "local/x"
      }
      volume_mount {
        volume      = "v"
        destination = "/v"
      }
      resources {
        cpu    = 1
        memory = 10
      }
    }
  }
}`

var jobKinds = [][2]string{
	{"service", "update { canary = 1 }\nspread { attribute = \"${node.unique.name}\" }"}, {"service", "affinity {\nattribute = \"${meta.a}\"\nvalue = \"a\"\n}"},
	{"batch", ""}, {"batch", `periodic { crons = ["* * * * *"] }`}, {"batch", "parameterized {}"}, {"system", ""}, {"sysbatch", ""},
}

// mutator walks down the model's own fields, and puts an extreme value at the end of its path.
type mutator struct {
	*rand.Rand
	story []string
}

func oneOf[T any](m *mutator, from []T) T { return from[m.IntN(len(from))] }

func (m *mutator) mutate(v reflect.Value, path string) {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		m.mutate(v.Elem(), path)
	case reflect.Struct:
		i := m.IntN(v.NumField())
		// Most of the model lies below these two.
		for _, name := range []string{"TaskGroups", "Tasks"} {
			if f, found := v.Type().FieldByName(name); found && m.IntN(5) < 3 {
				i = f.Index[0]
			}
		}
		if f := v.Type().Field(i); f.IsExported() {
			m.mutate(v.Field(i), path+"."+f.Name)
		}
	case reflect.Slice:
		m.mutateList(v, path)
	case reflect.Map:
		m.mutateMap(v, path)
	default:
		m.set(v)
		m.story = append(m.story, fmt.Sprintf("%s = %.60s", path, fmt.Sprintf("%#v", v)))
	}
}

func (m *mutator) set(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[time.Duration]():
		v.SetInt(int64(oneOf(m, extremeDurations)))
	case v.CanInt():
		v.SetInt(oneOf(m, extremeNumbers))
	case v.CanUint():
		v.SetUint(uint64(oneOf(m, extremeNumbers)))
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.Kind() == reflect.String:
		v.SetString(oneOf(m, extremeTexts))
	case v.Kind() == reflect.Interface:
		text := oneOf(m, extremeTexts)
		v.Set(reflect.ValueOf(oneOf(m, []any{text, oneOf(m, extremeNumbers), []any{text, nil}, map[string]any{text: []any{}}})))
	}
}

// copies is how many of an item fit in a request.
func (m *mutator) copies(item reflect.Value) int {
	data, _ := json.Marshal(item.Interface())
	return min(oneOf(m, []int{2, 30, 300, 1000, 10_000}), 1+(2<<20)/(len(data)+1))
}

// renamed copies an item, and makes it differ where two may not be the same.
func renamed(item reflect.Value, n int) reflect.Value {
	copied := reflect.New(item.Type()).Elem()
	copied.Set(reflect.ValueOf(model.Copy([]any{item.Interface()})[0]))
	if block := reflect.Indirect(copied); block.Kind() == reflect.Struct {
		for _, name := range []string{"Name", "Label", "DestPath"} {
			if f := block.FieldByName(name); f.Kind() == reflect.String {
				f.SetString(fmt.Sprint(f.String(), n))
			}
		}
	}
	return copied
}

func (m *mutator) mutateList(v reflect.Value, path string) {
	if v.Len() == 0 {
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
	} else if m.IntN(6) == 0 {
		first, n := v.Index(0), m.copies(v.Index(0))
		for i := range n {
			v.Set(reflect.Append(v, renamed(first, i)))
		}
		m.story = append(m.story, fmt.Sprintf("%s has %d more", path, n))
		return
	}
	m.mutate(v.Index(0), path+"[0]")
}

func (m *mutator) mutateMap(v reflect.Value, path string) {
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	key, item := oneOf(m, []string{"A", "B", "v", "args", "command", oneOf(m, extremeTexts)}), reflect.New(v.Type().Elem()).Elem()
	if known := v.MapIndex(reflect.ValueOf(key)); known.IsValid() {
		item.Set(known)
	}
	m.mutate(item, fmt.Sprintf("%s[%.20q]", path, key))
	v.SetMapIndex(reflect.ValueOf(key), item)
	if m.IntN(6) == 0 {
		n := m.copies(item)
		for i := range n {
			v.SetMapIndex(reflect.ValueOf(fmt.Sprint("k", i)), renamed(item, i))
		}
		m.story = append(m.story, fmt.Sprintf("%s has %d more", path, n))
	}
}

// admit does to a request what the API does. It returns nil for one that is refused.
func admit(w *world, request []byte) *model.Job {
	job := new(model.Job)
	if limits.CheckJSON(request) != nil || json.Unmarshal(request, job) != nil || limits.Check(job) != nil {
		return nil
	}
	job.SetDefaults()
	errs, _ := jobcheck.Check(job, builtin.Descriptors)
	if len(errs) > 0 || jobcheck.Counts(job, w.config.JobMaxCount) != nil {
		return nil
	}
	return job
}

// live takes a version of a job through a plan, its placement, its launches and a failure. It returns the allocations that it asks for.
func live(w *world, job *model.Job) (wanted int) {
	for _, group := range job.TaskGroups {
		wanted += max(1, *group.Count) + model.Val(model.Val(group.Update).Canary)
	}
	if _, err := schedule.Preview(w.t.Context(), w.state, w.config, builtin.Descriptors, schedule.Registration{Job: model.Copy(job)}, true, w.now); err != nil && strings.Contains(err.Error(), "aside") {
		w.t.Error(err)
	}
	if w.batch(w.register(job)) != nil {
		return wanted
	}
	job = store.Jobs.Get(w.state, job.Namespace, job.ID)
	_ = w.batch(func(tx *store.Txn) error {
		_, err := schedule.Dispatch(tx, w.config, job, schedule.Order{})
		return err
	})
	w.wait(time.Minute)
	var reports []func(*store.Txn) error
	launches := 0
	for a := range store.Allocs.All(w.state) {
		reports = append(reports, report(a, []string{model.AllocFailed, model.AllocRunning}[min(1, len(reports))], new(len(reports) > 0)))
		own := *a
		own.Job = store.JobOf(w.state, a)
		for _, task := range own.Job.Group(a.TaskGroup).Tasks {
			launches++
			if launches <= 3 {
				_, _ = launch.Build(launch.Input{Alloc: &own, Task: task, Node: store.Nodes.Get(w.state, a.NodeID), AllocDir: "/a"})
			}
		}
	}
	_ = w.batch(reports...)
	w.wait(time.Minute)
	diagnose.Job(w.state, job, w.now)
	return wanted
}

func newSmallCluster(t testing.TB, seed uint64, nodes int) *world {
	w := newWorld(t, seed)
	for i := range nodes {
		node := newNode(fmt.Sprint("n", i), 4096)
		node.HostVolumes["v"] = &model.HostVolumeInfo{Name: "v", Path: "/v"}
		node.NodeResources.MaxDynamicPort = 60000
		w.must(func(tx *store.Txn) error { return schedule.RegisterNode(tx, node) })
	}
	return w
}

func tryExtremes(t *testing.T, seed uint64) (admitted int) {
	m := &mutator{Rand: rand.New(rand.NewPCG(seed, 0))}
	defer func() {
		if p := recover(); p != nil || t.Failed() {
			t.Errorf("seed %d: %s", seed, strings.Join(m.story, "; "))
			if p != nil {
				panic(p)
			}
		}
	}()
	kind := oneOf(m, jobKinds)
	draft, w := parseJob(t, fmt.Sprintf(everyBlock, kind[0], kind[1])), newSmallCluster(t, seed, 3)
	for range 3 {
		next := model.Copy(draft)
		for range 1 + m.IntN(2) {
			m.mutate(reflect.ValueOf(next), "job")
		}
		request, _ := json.Marshal(next)
		if len(request) > 16<<20 {
			continue
		}
		clock, wanted := cputime.OfThisThread(), 0
		before := clock.Used()
		if job := admit(w, request); job != nil {
			wanted, draft = live(w, job), next
			admitted++
		}
		// This is processor time, which other work does not add to, and a real job takes a tenth of it or less.
		allowed := slowdown * (time.Second + time.Duration(len(request))*3*time.Microsecond + time.Duration(wanted+store.Allocs.Len(w.state))*500*time.Microsecond)
		if used := clock.Used() - before; used > allowed {
			t.Errorf("%d bytes and %d allocations took %s", len(request), wanted, used)
		}
		m.story = append(m.story, "then")
	}
	return admitted
}

func TestExtremeJobsCauseNoPanicAndNoUndueWork(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	seeds, admitted := uint64(0), 0
	least := uint64(40 / slowdown)
	for end := time.Now().Add(*extremesFor); (seeds < least || time.Now().Before(end)) && !t.Failed(); seeds++ {
		admitted += tryExtremes(t, *extremesFrom+seeds)
	}
	t.Logf("%d seeds gave %d versions that passed the checks", seeds, admitted)
	if admitted < int(seeds)/2 {
		t.Error("too few for the rest to be tried")
	}
}
