package jobs

import (
	"cmp"
	"encoding/json"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

const maxImportedVersions = 1000

func importRoutes() []httpapi.Route {
	return []httpapi.Route{
		{
			Method: httpapi.Put, Path: "/v1/jobs/import", Permission: httpapi.Management(), Handle: importJob,
			Summary: "Stores the versions of a job from another cluster, oldest first.",
			Request: []jobRequest{}, Answer: RegisterAnswer{},
		},
	}
}

// importJob takes a list of registrations: the versions of one job, oldest first.
func importJob(c *httpapi.Call) (any, error) {
	var requests []json.RawMessage
	if err := cmp.Or(c.Decode(&requests), AcceptsWork(c)); err != nil {
		return nil, err
	}
	if len(requests) == 0 || len(requests) > maxImportedVersions {
		return nil, fault.Invalid("an import takes 1 to %d versions of a job, not %d", maxImportedVersions, len(requests))
	}
	var versions []schedule.Registration
	for i, request := range requests {
		one := c.WithBody(request)
		a, err := admit(one)
		if err != nil {
			return nil, err
		}
		if err := a.refusal(one); err != nil {
			if i < len(requests)-1 {
				continue // the namespace or the limits have changed since, so it could not run again
			}
			return nil, err
		}
		if len(versions) > 0 {
			before := versions[len(versions)-1].Job
			if before.ID != a.Job.ID || before.Namespace != a.Job.Namespace || before.Version >= a.Job.Version {
				return nil, fault.Invalid("an import takes versions of one job, oldest first")
			}
		}
		var given struct{ Job struct{ NomadTokenID string } }
		if err := one.Decode(&given); err != nil {
			return nil, err
		}
		a.Job.NomadTokenID = given.Job.NomadTokenID
		versions = append(versions, schedule.Registration{Job: a.Job, Source: a.Submission})
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		return Registered(schedule.Import(tx, c.Config.Server, versions))
	})
}
