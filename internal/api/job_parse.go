package api

import (
	"caravan/internal/base/fault"
	"caravan/internal/spec/jobspec"
)

func readJobFile(c *Call, name, text, variables string) (*jobspec.Reading, error) {
	source := jobspec.Source{Name: name, Text: []byte(text), Variables: variables, Sealed: true}
	return c.api.jobFiles.Read(c.Context(), c.owner(), source)
}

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
	file, err := readJobFile(c, "input.hcl", request.JobHCL, request.Variables)
	if err != nil {
		return nil, fault.Invalid("Failed to parse job: %w", err)
	}
	if request.Canonicalize {
		file.Job.SetDefaults()
		return file.Job, nil
	}
	return jobspec.Written{Job: file.Job}, nil
}
