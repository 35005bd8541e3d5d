package cli

import (
	"caravan/internal/model"
	"caravan/internal/model/mesh"
)

func meshCommands() []*command {
	return []*command{
		{
			name: "mesh status", setup: meshStatus,
			summary: "Show the mesh's services, their upstreams and its certificate authority",
			example: "mesh status -namespace '*'",
		},
		{
			name: "mesh rotate", setup: meshRotate, summary: "Replace the mesh's certificate authority", example: "mesh rotate",
			details: "Nodes get new certificates at once, and no connection is dropped. " +
				"The old authority is trusted until its certificates have expired.",
		},
	}
}

func meshStatus(c *call) func() error {
	c.formatFlags()
	return func() error {
		status, err := get[model.MeshStatus](c, route("mesh/status"))
		return c.show(status, err, func() {
			action := map[bool]string{true: model.IntentionAllow, false: model.IntentionDeny}
			authority := "none yet"
			for _, a := range status.Authorities {
				if a.Active {
					authority = c.id(a.ID) + ", made " + stamp(a.Created)
				}
			}
			c.pairs(row{"Default Intention", action[status.DefaultAllow]}, row{"Certificate Authority", authority})
			if len(status.Services) == 0 {
				c.printf("\nNo service is in the mesh")
			} else {
				c.heading("Services")
				c.table("Service|Namespace|Instances|Healthy", rowsOf(status.Services, func(s model.MeshServiceStatus) row {
					return row{s.Name, s.Namespace, s.Instances, s.Healthy}
				}))
			}
			if len(status.Upstreams) > 0 {
				c.heading("Upstreams")
				c.table("Job ID|Source|Destination|Intention|Healthy", rowsOf(status.Upstreams, func(u model.MeshUpstreamStatus) row {
					return row{u.JobID, mesh.Format(u.Source), mesh.Format(u.Destination), action[u.Allowed], u.Healthy}
				}))
			}
		})
	}
}

func meshRotate(c *call) func() error {
	return func() error {
		created, err := put[struct{ ID string }](c, route("mesh/rotate"), nil)
		return c.done(err, "The mesh's certificate authority is now %s", c.id(created.ID))
	}
}
