// Package cloud speaks to cloud providers without their SDKs: it finds credentials, signs for AWS, and stores objects in S3.
//
// Nothing here contacts anybody before it is called. The variables that the providers' own tools read to reach
// another endpoint, such as AWS_EC2_METADATA_SERVICE_ENDPOINT and GCE_METADATA_HOST, are obeyed.
package cloud

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	// metadataTimeout is short, since off the cloud nobody answers.
	metadataTimeout = 3 * time.Second
	maxMetadata     = 1 << 20
	maxErrorBody    = 64 << 10
)

// Metadata asks the machine's own metadata service, past any proxy. Headers are names and values in turn.
func Metadata(ctx context.Context, method, url string, headers ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil, err
	}
	for i := 0; i+1 < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("the metadata service at %s does not answer: %w", request.URL.Host, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxMetadata))
	if err == nil && response.StatusCode != http.StatusOK {
		err = &Error{Status: response.StatusCode, Message: fmt.Sprintf("%s: %.300s", request.URL.Path, strings.TrimSpace(string(body)))}
	}
	return body, err
}

// Error is a provider's refusal.
type Error struct {
	Status int
	// Code is the provider's own word for it, such as "NoSuchKey". It may be empty.
	Code    string
	Message string
}

func (e *Error) Error() string {
	if e.Code == "" {
		return fmt.Sprintf("%d %s: %s", e.Status, http.StatusText(e.Status), e.Message)
	}
	return fmt.Sprintf("%d %s: %s", e.Status, e.Code, e.Message)
}
