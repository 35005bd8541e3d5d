package trial

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"caravan/internal/base/fault"
)

// requestTimeout is long enough for a request to wait out an election.
const requestTimeout = 8 * time.Second

// Client speaks to a cluster's agents.
type Client struct {
	Transport http.RoundTripper
	// Agents are the addresses of their APIs, as URLs.
	Agents []string
}

func (c Client) anyAgent(random *rand.Rand) string { return c.Agents[random.IntN(len(c.Agents))] }

func (c Client) open(ctx context.Context, method, url string, in any) (*http.Response, error) {
	var body io.Reader
	if in != nil {
		data, err := json.Marshal(in)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(data)
	}
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	return c.Transport.RoundTrip(request)
}

// do returns the answer's index. A status other than 200 is an error, but a conflict's body is still read into out.
func (c Client) do(method, url string, in, out any) (index uint64, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	response, err := c.open(ctx, method, url, in)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err == nil && out != nil && (response.StatusCode == http.StatusOK || response.StatusCode == http.StatusConflict) {
		err = json.Unmarshal(data, out)
	}
	if err == nil && response.StatusCode != http.StatusOK {
		err = fault.New(response.StatusCode, "%s %s: %d %s", method, url, response.StatusCode, data)
	}
	index, _ = strconv.ParseUint(response.Header.Get("X-Nomad-Index"), 10, 64)
	return index, err
}

func (c Client) get(url string, out any) error {
	_, err := c.do(http.MethodGet, url, nil, out)
	return err
}

func (c Client) put(url string, in, out any) error {
	_, err := c.do(http.MethodPut, url, in, out)
	return err
}

// Between returns a duration in that range.
func Between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)+1))
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
