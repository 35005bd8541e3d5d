//go:build linux

package clientapi

import (
	"caravan/internal/model"
	"caravan/internal/node/runtime/isolated"
)

// Shape is what a route takes and gives: zero values of its JSON bodies or nil, and the names of its query parameters.
type Shape struct {
	Request, Answer any
	Query           []string
}

// Shapes describes the routes for the reference, by their method and their path below /v1/client/.
func Shapes() map[string]Shape {
	node, path := []string{"node_id"}, []string{"path"}
	return map[string]Shape{
		"GET stats":      {Answer: hostUsage{}, Query: node},
		"GET containers": {Answer: []isolated.Listed{}, Query: node},
		"GET gc":         {Query: node},
		"PUT gc":         {Query: node},
		"GET metadata":   {Answer: Meta{}, Query: node},
		"PUT metadata":   {Request: metaRequest{}, Answer: Meta{}, Query: node},

		"GET allocation/{id}/stats":       {Answer: allocUsage{}, Query: []string{"task"}},
		"GET allocation/{id}/checks":      {Answer: map[string]model.CheckStatus{}},
		"PUT allocation/{id}/restart":     {Request: restartRequest{}, Answer: answered{}},
		"PUT allocation/{id}/signal":      {Request: signalRequest{}, Answer: answered{}},
		"GET allocation/{id}/exec":        {Query: []string{"task", "command", "action", "tty"}},
		"GET allocation/{id}/snapshot":    {Query: []string{"heir"}},
		"DELETE allocation/{id}/snapshot": {Query: []string{"heir"}},

		"GET fs/ls/{id}":     {Answer: []fileInfo{}, Query: path},
		"GET fs/stat/{id}":   {Answer: fileInfo{}, Query: path},
		"GET fs/cat/{id}":    {Query: path},
		"GET fs/readat/{id}": {Query: []string{"path", "offset", "limit"}},
		"GET fs/stream/{id}": {Answer: frame{}, Query: []string{"path", "offset", "origin", "follow", "plain"}},
		"GET fs/logs/{id}":   {Answer: frame{}, Query: []string{"task", "type", "offset", "origin", "follow", "plain"}},
	}
}
