package directory

import (
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/feed"
)

// New declares the capability.
func New() feature.Feature {
	var changes *feed.Feed
	follow := func(c *httpapi.Call) (any, error) {
		changes.Serve(c.Context(), c.Writer)
		return nil, nil
	}
	return feature.Feature{
		Name:   "directory",
		Server: server.Extension{Open: func(s *server.Server) { changes = newFeed(s) }},
		Routes: []httpapi.Route{{
			Method: httpapi.Get, Path: link.DirectoryPath, Permission: httpapi.FromNode(), Handle: readDirectory,
			Summary: "Gives a node of the first release all that its DNS and its mesh go by.", Answer: model.Directory{},
		}, {
			Method: httpapi.Get, Path: link.DirectoryFeedPath, Permission: httpapi.FromNode(), Handle: follow, Traits: httpapi.Stream,
			Summary: "Gives a node all that its DNS and its mesh go by, and then each change.",
		}},
	}
}

func readDirectory(c *httpapi.Call) (any, error) {
	return Build(c.State, c.Config, c.Server.Cluster.Members()), nil
}
