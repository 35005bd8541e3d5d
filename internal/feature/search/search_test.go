package search_test

import (
	"testing"

	"caravan/internal/testkit/apitest"
)

func TestSearchFindsOnlyWhatTheCallerMayRead(t *testing.T) {
	rig := apitest.Start(t)
	rig.Submit(apitest.Job("webshop"))
	rig.Expect("PUT", "/v1/search", `{"Prefix": "web", "Context": "jobs"}`, 200, `{"jobs":["webshop"]}`)
	rig.Expect("PUT", "/v1/search/fuzzy", `{"Text": "SHOP"}`, 200, `"jobs":[{"ID":"webshop","Scope":["default","webshop"]}]`)
	rig.Expect("PUT", "/v1/search/fuzzy", `{"Text": "true"}`, 200, `"commands":[{"ID":"/bin/true"`)
	rig.Expect("PUT", "/v1/search", `{"Context": "moons"}`, 400, "context must be one of jobs, allocs")
	stranger := rig.Grant(`namespace "other" { policy = "read" }`)
	stranger.Expect("PUT", "/v1/search?namespace=*", `{"Context": "jobs"}`, 200, `{"jobs":null}`)
}
