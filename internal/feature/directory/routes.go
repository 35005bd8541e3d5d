package directory

import (
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/model"
)

// New declares the capability.
func New() feature.Feature {
	return feature.Feature{Name: "directory", Routes: []httpapi.Route{{
		Method: httpapi.Get, Path: "/v1/internal/directory", Permission: httpapi.FromNode(), Handle: readDirectory,
		Summary: "Gives a node all that its DNS and its mesh go by.", Answer: model.Directory{},
	}}}
}

func readDirectory(c *httpapi.Call) (any, error) {
	return Build(c.State, c.Config, c.Server.Cluster.Members()), nil
}
