package api

import (
	"caravan/internal/fault"
	"caravan/internal/jobspec"
)

func parseJob(c *Call) (any, error) {
	var request struct {
		JobHCL, Variables string
		Canonicalize      bool
	}
	if err := c.Decode(&request); err != nil {
		return nil, err
	}
	if request.JobHCL == "" {
		return nil, fault.Invalid("Job spec is empty")
	}
	file, err := jobspec.Parse(jobspec.Source{Name: "input.hcl", Text: []byte(request.JobHCL), Variables: request.Variables, Sealed: true})
	if err != nil {
		return nil, fault.Invalid("Failed to parse job: %w", err)
	}
	if request.Canonicalize {
		file.Job.SetDefaults()
		return file.Job, nil
	}
	return jobspec.Written{Job: file.Job}, nil
}
