package main

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// blocking counts the answers that watchers of one job get while only other jobs change.
func blocking(b *bench) {
	m, a := b.listen(), b.startPlainNode()
	start := func(n int) {
		name := fmt.Sprint("job", n)
		spec := b.shellJob(name, "service", 1, m.script(fmt.Sprint(n))+"; exec "+b.busybox+" sleep 600")
		spec.group = object{
			"Services": []object{{"Name": name, "Provider": "nomad"}},
			"Update":   object{"MaxParallel": 0}, // no rollout, whose end would change the allocation later
		}
		a.register(spec.job())
		allocs, _ := m.await(n, 1)
		a.awaitStatus("running", allocs...)
	}
	start(0)
	time.Sleep(settle)
	service, allocations := a.countAnswers("/v1/service/job0"), a.countAnswers("/v1/job/job0/allocations")
	for n := range 15 {
		start(n + 1)
	}
	time.Sleep(settle)
	b.record("needless answers about a service", "answers", float64(service.Load()))
	b.record("the same, about a job's allocations", "answers", float64(allocations.Load()))

	before, alsoBefore := service.Load(), allocations.Load()
	check(a.put(patience, "/v1/job/job0/scale", object{"Count": 0, "Target": object{"Group": "group"}}))
	await("both watchers to hear of a real change", func() bool { return service.Load() > before && allocations.Load() > alsoBefore })
}

// countAnswers follows a route by blocking queries.
func (a *agent) countAnswers(path string) *atomic.Int64 {
	ask := func(index string) string {
		response := must(httpClient.Get("http://" + a.http + path + "?index=" + index))
		defer response.Body.Close()
		must(io.Copy(io.Discard, response.Body))
		require(response.StatusCode == http.StatusOK, "GET %s: %s", path, response.Status)
		return response.Header.Get("X-Nomad-Index")
	}
	answers, index := new(atomic.Int64), ask("0")
	go func() {
		for end := time.Now().Add(trialLimit); time.Now().Before(end); answers.Add(1) {
			index = ask(index)
		}
	}()
	return answers
}
