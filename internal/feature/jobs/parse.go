package jobs

import (
	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/spec/jobspec"
)

func (h *handlers) readJobFile(c *httpapi.Call, name, text, variables string, flags ...string) (*jobspec.Reading, error) {
	source := jobspec.Source{Name: name, Text: []byte(text), Variables: variables, Vars: flags, Sealed: true}
	return h.files.Read(c.Context(), c.Owner(), source)
}

type parseRequest struct {
	JobHCL, Variables string
	Canonicalize      bool
}

func (h *handlers) parseJob(c *httpapi.Call) (any, error) {
	var request parseRequest
	if err := c.Decode(&request); err != nil {
		return nil, err
	}
	if request.JobHCL == "" {
		return nil, fault.Invalid("Job spec is empty")
	}
	file, err := h.readJobFile(c, "input.hcl", request.JobHCL, request.Variables)
	if err != nil {
		return nil, fault.Invalid("Failed to parse job: %w", err)
	}
	if request.Canonicalize {
		file.Job.SetDefaults()
		return file.Job, nil
	}
	return jobspec.Written{Job: file.Job}, nil
}

var jobReaders = jobspec.Serve(builtin.Descriptors)
