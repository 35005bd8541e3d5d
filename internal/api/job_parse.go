package api

import (
	"caravan/internal/fault"
	"caravan/internal/jobspec"
	"caravan/internal/model"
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
	// Nomad's clients fill in what is null, and keep what is empty.
	job := file.Job
	return struct {
		*model.Job
		Region, Namespace, Type, NodePool *string
		Priority                          *int
	}{job, ifSet(job.Region), ifSet(job.Namespace), ifSet(job.Type), ifSet(job.NodePool), ifSet(job.Priority)}, nil
}

func ifSet[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
