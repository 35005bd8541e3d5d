package jobs

import (
	"bytes"
	"encoding/json"
	"iter"
	"sync/atomic"

	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// maxEncodedJobs bounds the memory of encodedJobs, at about a kilobyte each.
const maxEncodedJobs = 10_000

// encodedJobs keeps the JSON of the latest list of jobs. Tools ask for it again
// and again, and since rows never change, the same rows give the same text.
type encodedJobs struct {
	latest atomic.Pointer[map[listedJob][]byte]
}

type listedJob struct {
	job     *model.Job
	summary *model.JobSummary
}

func (h *handlers) showJobs(c *httpapi.Call, jobs iter.Seq[*model.Job]) (any, error) {
	rowsOf := func(job *model.Job) listedJob {
		return listedJob{job, store.Summaries.Get(c.State, job.Namespace, job.ID)}
	}
	withMeta := c.Bool("meta", false)
	if withMeta || c.Query.Has("filter") || c.Query.Has("pretty") {
		return httpapi.List(c, jobs, jobPageKey, func(job *model.Job) *model.JobStub {
			stub := job.Stub(rowsOf(job).summary)
			if withMeta {
				stub.Meta = job.Meta
			}
			return stub
		})
	}
	page, err := httpapi.List(c, jobs, jobPageKey, rowsOf)
	if err != nil {
		return nil, err
	}
	return h.encoded.encode(page)
}

func (e *encodedJobs) encode(page []listedJob) (httpapi.Raw, error) {
	known, kept := model.Val(e.latest.Load()), make(map[listedJob][]byte, min(len(page), maxEncodedJobs))
	var one bytes.Buffer
	encoder := json.NewEncoder(&one)
	encoder.SetEscapeHTML(false)
	list := append(make([]byte, 0, 2+700*len(page)), '[')
	for i, rows := range page {
		text := known[rows]
		if text == nil {
			one.Reset()
			if err := encoder.Encode(rows.job.Stub(rows.summary)); err != nil {
				return httpapi.Raw{}, err
			}
			text = bytes.Clone(bytes.TrimSpace(one.Bytes()))
		}
		if i < maxEncodedJobs {
			kept[rows] = text
		}
		if i > 0 {
			list = append(list, ',')
		}
		list = append(list, text...)
	}
	e.latest.Store(&kept)
	return httpapi.Raw{ContentType: "application/json", Data: append(list, ']')}, nil
}
