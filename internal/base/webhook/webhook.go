// Package webhook posts to an address that an operator has configured. No error names the address, which may be a secret.
package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"caravan/internal/base/textfile"
)

const timeLimit = 15 * time.Second

// Receiver is safe for concurrent use.
type Receiver struct {
	address string
	headers map[string]string
	client  *http.Client
}

// New reads the file of trusted authorities, if one is named.
func New(address string, headers map[string]string, caFile string) (*Receiver, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: 30 * time.Second}
	if caFile != "" {
		text, err := textfile.Read(caFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("ca_file: %s holds no certificate in PEM", caFile)
		}
	}
	// A redirect would turn the request into a GET, and its answer would pass for a success.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Receiver{address, headers, &http.Client{Transport: transport, Timeout: timeLimit, CheckRedirect: stay}}, nil
}

// refusal is an answer that is no success.
type refusal struct {
	status     int
	text       string
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("it answers %d %s: %s", r.status, http.StatusText(r.status), r.text), ": ")
}

// StatusOf returns the status behind an error of Post, or zero if there was no answer.
func StatusOf(err error) int {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status
	}
	return 0
}

// RetryAfter returns how long the receiver has asked to be left alone, within reason.
func RetryAfter(err error) time.Duration {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.retryAfter
	}
	return 0
}

// Post sends a body, with more headers than the configured ones if there are any.
func (r *Receiver) Post(ctx context.Context, contentType string, body []byte, more map[string]string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.address, bytes.NewReader(body))
	if err != nil {
		return errors.New("its URL is not valid")
	}
	for _, headers := range []map[string]string{{"Content-Type": contentType, "User-Agent": "Caravan"}, more, r.headers} {
		for name, value := range headers {
			request.Header.Set(name, value)
		}
	}
	response, err := r.client.Do(request)
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		return withAddress.Err
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status decides
	if response.StatusCode/100 == 2 {
		return nil
	}
	text := strings.Join(strings.Fields(strings.ToValidUTF8(string(answer), "")), " ")
	for _, part := range []string{request.URL.RawQuery, strings.Trim(request.URL.Path, "/")} {
		if part != "" {
			text = strings.ReplaceAll(text, part, "…")
		}
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return &refusal{response.StatusCode, fmt.Sprintf("%.200s", text), time.Duration(min(seconds, 300)) * time.Second}
}

// Close ends the connections that are kept for later.
func (r *Receiver) Close() { r.client.CloseIdleConnections() }

// IsRefusedAlone reports whether the receiver objects to one body, and may take others.
func IsRefusedAlone(err error) bool {
	status := StatusOf(err)
	return status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity
}
