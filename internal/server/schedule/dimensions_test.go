package schedule_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"caravan/internal/model"
)

func numbered(n int, format string) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return texts
}

// repeat makes a list of n items like its first.
func repeat[T any](list *[]T, n int) {
	for i := range n - 1 {
		*list = append(*list, renamed(reflect.ValueOf((*list)[0]), i).Interface().(T))
	}
}

func keyed(n int) map[string]string {
	values := map[string]string{}
	for _, key := range numbered(n, "k%d") {
		values[key] = "${A}"
	}
	return values
}

// dimensions lists the ways in which a job grows, each with a tenth of its largest size.
var dimensions = []struct {
	name string
	size int
	grow func(j *model.Job, g *model.TaskGroup, t *model.Task, n int)
}{
	{"count", 5000, func(_ *model.Job, g *model.TaskGroup, _ *model.Task, n int) { g.Count = &n }},
	{"canaries", 5000, func(_ *model.Job, g *model.TaskGroup, _ *model.Task, n int) {
		g.Update = &model.UpdateStrategy{Canary: &n}
	}},
	{"groups", 1000, func(j *model.Job, _ *model.TaskGroup, _ *model.Task, n int) { repeat(&j.TaskGroups, n) }},
	{"tasks", 100, func(_ *model.Job, g *model.TaskGroup, _ *model.Task, n int) { repeat(&g.Tasks, n) }},
	{"services", 100, func(_ *model.Job, g *model.TaskGroup, _ *model.Task, n int) { repeat(&g.Services, n) }},
	{"checks", 1000, func(_ *model.Job, g *model.TaskGroup, _ *model.Task, n int) { repeat(&g.Services[0].Checks, n) }},
	{"tags", 6500, func(_ *model.Job, g *model.TaskGroup, _ *model.Task, n int) { g.Services[0].Tags = numbered(n, "t%d") }},
	{"ports", 2000, func(_ *model.Job, g *model.TaskGroup, _ *model.Task, n int) { repeat(&g.Networks[0].DynamicPorts, n) }},
	{"templates", 100, func(_ *model.Job, _ *model.TaskGroup, t *model.Task, n int) { repeat(&t.Templates, n) }},
	{"env", 6500, func(_ *model.Job, _ *model.TaskGroup, t *model.Task, n int) { t.Env = keyed(n) }},
	{"meta", 6500, func(j *model.Job, _ *model.TaskGroup, _ *model.Task, n int) { j.Meta = keyed(n) }},
	{"arguments", 6500, func(_ *model.Job, _ *model.TaskGroup, t *model.Task, n int) { t.Config["args"] = numbered(n, "a%d") }},
	{"text", 800_000, func(_ *model.Job, _ *model.TaskGroup, t *model.Task, n int) {
		t.Templates[0].EmbeddedTmpl = strings.Repeat("x", n)
	}},
	{"constraints", 3000, func(j *model.Job, _ *model.TaskGroup, _ *model.Task, n int) {
		for _, value := range numbered(n, "v%d") {
			j.Constraints = append(j.Constraints, &model.Constraint{LTarget: "${meta.a}", Operand: "!=", RTarget: value})
		}
	}},
	{"members", 3000, func(j *model.Job, _ *model.TaskGroup, _ *model.Task, n int) {
		left, right := strings.Join(numbered(n, "l%d"), ","), strings.Join(numbered(n, "r%d"), ",")
		j.Constraints = []*model.Constraint{{LTarget: left + ",both", Operand: model.OpSetContainsAny, RTarget: right + ",both"}}
	}},
}

func processTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkDimensions checks, plans, places, launches and then updates a job at one size and at ten times that.
// The cluster grows with the allocations that the job asks for.
func BenchmarkDimensions(b *testing.B) {
	for _, d := range dimensions {
		b.Run(d.name, func(b *testing.B) {
			var took [2]time.Duration
			for b.Loop() {
				for i, n := range []int{d.size, 10 * d.size} {
					job := parseJob(b, fmt.Sprintf(everyBlock, "service", ""))
					d.grow(job, job.TaskGroups[0], job.TaskGroups[0].Tasks[0], n)
					first, _ := json.Marshal(job)
					job.TaskGroups[0].Tasks[0].User = "other"
					second, _ := json.Marshal(job)
					w := newSmallCluster(b, 1, 3+n/300*map[string]int{"count": 1, "canaries": 1, "groups": 1}[d.name])
					before := processTime()
					for _, request := range [][]byte{first, second} {
						admitted := admit(w, request)
						if admitted == nil {
							b.Fatalf("%d is refused", n)
						}
						live(w, admitted)
					}
					took[i] += processTime() - before
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[0].Seconds()*1000/float64(b.N), "cpu-ms@1x")
			b.ReportMetric(took[1].Seconds()*1000/float64(b.N), "cpu-ms@10x")
			b.ReportMetric(float64(took[1])/float64(took[0]), "ratio")
		})
	}
}
