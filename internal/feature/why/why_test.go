package why_test

import (
	"testing"

	"caravan/internal/testkit/apitest"
)

func TestWhyListsAJobThatCannotBePlaced(t *testing.T) {
	rig := apitest.Start(t)
	rig.AddNode("far", "elsewhere")
	rig.Submit(apitest.Job("web"))
	rig.Shows("/v1/job/web/why", "dc1")
	rig.Shows("/v1/why", `"web"`)
	rig.Delete("/v1/job/web")
	rig.Hides("/v1/why", `"web"`)
}
