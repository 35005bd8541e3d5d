package harness

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/internal/testkit"
)

// Want returns nil if a condition holds, and otherwise an error, for testkit.Eventually.
func Want(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// Response is an answer of the API.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// HTTP returns a client that trusts the agent.
func (a *Agent) HTTP() *http.Client {
	transport := &http.Transport{DisableKeepAlives: true}
	if ca, err := os.ReadFile(a.CACert); err == nil {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(ca)
	}
	return &http.Client{Transport: transport, Timeout: 30 * time.Second}
}

// API returns Nomad's Go client, pointed at the agent.
func (a *Agent) API() *nomad.Client {
	a.t.Helper()
	client, err := nomad.NewClient(&nomad.Config{Address: a.URL, SecretID: a.Token, TLSConfig: &nomad.TLSConfig{CACert: a.CACert}})
	testkit.Must(a.t, err)
	return client
}

// Send makes a request. A string body goes as it is, and any other but nil as
// JSON. Headers are names and values in turn.
func (a *Agent) Send(method, path string, body any, headers ...string) (Response, error) {
	var data []byte
	if text, ok := body.(string); ok {
		data = []byte(text)
	} else if body != nil {
		var err error
		data, err = json.Marshal(body)
		if err != nil {
			return Response{}, err
		}
	}
	request, err := http.NewRequest(method, a.URL+path, bytes.NewReader(data))
	if err != nil {
		return Response{}, err
	}
	request.Header.Set("X-Nomad-Token", a.Token)
	for i := 0; i+1 < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := a.HTTP().Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	data, err = io.ReadAll(response.Body)
	return Response{response.StatusCode, response.Header, string(data)}, err
}

// Do is Send for a request that has to be answered, with any status.
func (a *Agent) Do(method, path string, body any, headers ...string) Response {
	a.t.Helper()
	response, err := a.Send(method, path, body, headers...)
	testkit.Must(a.t, err)
	return response
}

// Try makes a request and reads its answer into out. Any status but 2xx is an error.
func (a *Agent) Try(method, path string, body, out any) error {
	response, err := a.Send(method, path, body)
	switch {
	case err != nil:
		return err
	case response.Status/100 != 2:
		return fmt.Errorf("%s %s: %d (%s)", method, path, response.Status, response.Body)
	case out == nil:
		return nil
	}
	return json.Unmarshal([]byte(response.Body), out)
}

// Get is Try for a read that has to succeed.
func (a *Agent) Get(path string, out any) {
	a.t.Helper()
	testkit.Must(a.t, a.Try(http.MethodGet, path, nil, out))
}

// Put is Try for a write that has to succeed.
func (a *Agent) Put(path string, body, out any) {
	a.t.Helper()
	testkit.Must(a.t, a.Try(http.MethodPut, path, body, out))
}

// PutVariable writes a variable in the default namespace.
func (a *Agent) PutVariable(path string, items map[string]string) {
	a.t.Helper()
	a.Put("/v1/var/"+path, map[string]any{"Items": items}, nil)
}
