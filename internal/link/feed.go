package link

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"

	"caravan/internal/base/fault"
)

// Entries are the values of a feed, by key.
type Entries map[string]json.RawMessage

// Update is one line of a feed.
type Update struct {
	// Full says that Put is all that there is. It opens each stream.
	Full    bool     `json:",omitempty"`
	Put     Entries  `json:",omitempty"`
	Removed []string `json:",omitempty"`
}

// Apply brings the entries up to date.
func (e Entries) Apply(u Update) {
	if u.Full {
		clear(e)
	}
	maps.Copy(e, u.Put)
	for _, key := range u.Removed {
		delete(e, key)
	}
}

// Follow gives each update of the feed at a path to apply, until the stream ends.
// A server of the first release has no feeds, and answers 404.
func (c Caller) Follow(ctx context.Context, path string, apply func(Update)) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, BaseURL+path, nil)
	if err != nil {
		return err
	}
	response, err := c.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
		return fault.New(response.StatusCode, "%s", strings.TrimSpace(string(text)))
	}
	for lines := json.NewDecoder(response.Body); ; {
		var update Update
		if err := lines.Decode(&update); err != nil {
			return err
		}
		apply(update)
	}
}
