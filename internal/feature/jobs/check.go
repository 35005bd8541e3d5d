package jobs

import (
	"errors"
	"maps"
	"slices"

	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/spec/syntax"
)

// placedProblem is a fault in a job file. Line and Column are zero if it has no place there.
type placedProblem struct {
	Line, Column int
	Message      string
}

type checkRequest struct {
	JobHCL, Variables string
	// VariableFlags are values as -var gives them.
	VariableFlags map[string]string
}

type checkAnswer struct {
	Job              *model.Job
	Submission       *model.JobSubmission
	Errors, Warnings []placedProblem
}

// checkJobFile reads a job file as "job validate" does, for an editor. The
// answer has a job, without its defaults, only if it has no errors.
func (h *handlers) checkJobFile(c *httpapi.Call) (any, error) {
	var request checkRequest
	if err := c.Decode(&request); err != nil {
		return nil, err
	}
	var answer checkAnswer
	const name = "job"
	placed := func(problems syntax.Problems) []placedProblem {
		list := []placedProblem{}
		for _, p := range problems {
			if p.File == name {
				list = append(list, placedProblem{p.Line, p.Column, p.Message})
			} else {
				list = append(list, placedProblem{Message: p.Error()})
			}
		}
		return list
	}
	var flags []string
	for _, variable := range slices.Sorted(maps.Keys(request.VariableFlags)) {
		flags = append(flags, variable+"="+request.VariableFlags[variable])
	}
	file, err := h.readJobFile(c, name, request.JobHCL, request.Variables, flags...)
	if problems, ok := errors.AsType[syntax.Problems](err); ok {
		answer.Errors, answer.Warnings = placed(problems), placed(nil)
		return answer, nil
	} else if err != nil {
		return nil, err
	}
	answer.Errors, answer.Warnings = placed(file.Errors), placed(file.Warnings)
	if len(file.Errors) == 0 {
		answer.Job, answer.Submission = file.Job, file.Submission
	}
	return answer, nil
}
