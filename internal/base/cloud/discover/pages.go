package discover

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"caravan/internal/base/cloud"
)

const (
	maxPageBytes = 64 << 20
	maxPages     = 1000
)

// eachPage reads one page after another, for as long as read names a next.
func eachPage(first string, read func(page string) (next string, err error)) error {
	page := first
	for range maxPages {
		next, err := read(page)
		if err != nil || next == "" {
			return err
		}
		page = next
	}
	return fmt.Errorf("the list has over %d pages", maxPages)
}

// sameSite refuses a link to a next page that would take the token elsewhere.
func sameSite(current, next string) (string, error) {
	from, _ := url.Parse(current) // it has been read
	to, err := url.Parse(next)
	if next != "" && (err != nil || to.Scheme != from.Scheme || !strings.EqualFold(site(to), site(from))) {
		return "", fmt.Errorf("the next page is not at %s, so it was not asked for", from.Host)
	}
	return next, nil
}

func site(u *url.URL) string { return strings.TrimSuffix(u.Host, ":443") }

func getJSON(ctx context.Context, target, token string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("reach %s: %w", request.URL.Host, err)
	}
	defer response.Body.Close()
	body := io.LimitReader(response.Body, maxPageBytes)
	if response.StatusCode != http.StatusOK {
		return refusal(response.StatusCode, body)
	}
	if err := json.NewDecoder(body).Decode(into); err != nil {
		return fmt.Errorf("read the answer of %s: %w", request.URL.Host, err)
	}
	return nil
}

// refusal reads an error as Google and Azure nest it, or as DigitalOcean gives it.
func refusal(status int, body io.Reader) error {
	var answer struct {
		ID, Message string
		Error       struct {
			Code            any // a number at Google
			Status, Message string
		}
	}
	_ = json.NewDecoder(body).Decode(&answer) // the status is enough
	code, _ := answer.Error.Code.(string)
	return &cloud.Error{Status: status, Code: answer.ID + answer.Error.Status + code, Message: answer.Message + answer.Error.Message}
}
