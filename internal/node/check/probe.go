// Package check runs the health checks of services.
package check

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"caravan/internal/model"
)

const maxOutput = 3 << 10

// Spec is a check with every name resolved.
type Spec struct {
	model.ServiceCheck
	ID string
	// Address is the host and port to try.
	Address string
	// Consul gives an HTTP status Consul's meaning: 2xx passes, and 429 warns.
	Consul bool
	// Unusable says why the check cannot be tried, if it cannot.
	Unusable string
	// Shown is its Target with no secret in it.
	Shown string
	// Since is when the task of a container check started.
	Since time.Time
}

// RunsCommand reports whether the check runs in its task, and dials nothing.
func (s *Spec) RunsCommand() bool {
	return s.Type == model.CheckTypeScript || s.Type == model.CheckTypeContainer
}

// Target returns the URL, address or command that the check tries.
func (s *Spec) Target() string {
	switch s.Type {
	case model.CheckTypeHTTP:
		return cmp.Or(s.Protocol, "http") + "://" + s.Address + "/" + strings.TrimPrefix(s.Path, "/")
	case model.CheckTypeScript, model.CheckTypeContainer:
		return s.Command
	}
	return s.Address
}

// Reach is how a check gets at its task.
type Reach struct {
	// Script runs a command in the task, and returns its exit code.
	Script func(ctx context.Context, args []string, output io.Writer) (int, error)
	// Dial makes a TCP connection.
	Dial func(ctx context.Context, address string) (net.Conn, error)
}

// DialFromHost is the Dial of a check that has all the agent's reach.
func DialFromHost(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// outcome is the answer to one try.
type outcome struct {
	health  string
	code    int
	output  string
	refused bool // nothing listens there yet
}

func failure(err error) outcome {
	return outcome{health: model.HealthCritical, output: err.Error(), refused: errors.Is(err, syscall.ECONNREFUSED)}
}

func (s *Spec) probe(ctx context.Context, reach Reach) outcome {
	if s.Unusable != "" {
		return failure(errors.New(s.Unusable))
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	var o outcome
	switch s.Type {
	case model.CheckTypeHTTP:
		o = s.probeHTTP(ctx, reach)
	case model.CheckTypeGRPC:
		o = s.probeGRPC(ctx, reach)
	case model.CheckTypeScript, model.CheckTypeContainer:
		o = s.probeScript(ctx, reach)
	default:
		o = s.probeTCP(ctx, reach)
	}
	if o.health != model.HealthPassing && ctx.Err() != nil {
		return failure(fmt.Errorf("no answer within the timeout of %s", s.Timeout))
	}
	o.output = strings.ToValidUTF8(o.output, "?")
	return o
}

func (s *Spec) probeTCP(ctx context.Context, reach Reach) outcome {
	conn, err := reach.Dial(ctx, s.Address)
	if err != nil {
		return failure(err)
	}
	conn.Close()
	return outcome{health: model.HealthPassing, output: "nomad: tcp ok"}
}

func (s *Spec) transport(ctx context.Context, reach Reach) *http.Transport {
	return &http.Transport{
		// With the try's own context, since the transport's would let a dial outlast it.
		DialContext:       func(_ context.Context, _, address string) (net.Conn, error) { return reach.Dial(ctx, address) },
		DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10,
		TLSClientConfig: &tls.Config{ServerName: s.TLSServerName, InsecureSkipVerify: s.TLSSkipVerify},
	}
}

func (s *Spec) probeHTTP(ctx context.Context, reach Reach) outcome {
	request, err := http.NewRequestWithContext(ctx, cmp.Or(s.Method, http.MethodGet), s.Target(), strings.NewReader(s.Body))
	if err != nil {
		return failure(err)
	}
	for name, values := range s.Header {
		for _, value := range values {
			request.Header.Add(name, value)
		}
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	request.Header.Set("User-Agent", cmp.Or(request.UserAgent(), "Caravan Health Check"))
	// A redirect to another host is an answer in itself: the node fetches nothing else for a task.
	elsewhere := false
	client := http.Client{Transport: s.transport(ctx, reach), CheckRedirect: func(next *http.Request, via []*http.Request) error {
		elsewhere = next.URL.Host != request.URL.Host
		if elsewhere {
			return http.ErrUseLastResponse
		}
		if len(via) >= 10 {
			return errors.New("stopped after 10 redirects")
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return failure(err)
	}
	defer response.Body.Close()
	code := response.StatusCode
	if code/100 == 2 || code < 400 && (elsewhere || !s.Consul) {
		return outcome{health: model.HealthPassing, code: code, output: "nomad: http ok"}
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxOutput))
	o := outcome{health: model.HealthCritical, code: code, output: cmp.Or(string(body), response.Status)}
	if s.Consul && code == http.StatusTooManyRequests {
		o.health = model.HealthWarning
	}
	return o
}

// probeGRPC calls grpc.health.v1.Health/Check, whose messages have one field each.
func (s *Spec) probeGRPC(ctx context.Context, reach Reach) outcome {
	message := append(binary.AppendUvarint([]byte{0x0a}, uint64(len(s.GRPCService))), s.GRPCService...)
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	transport, scheme := s.transport(ctx, reach), "http"
	defer transport.CloseIdleConnections()
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetUnencryptedHTTP2(true)
	transport.Protocols.SetHTTP2(true)
	if s.GRPCUseTLS {
		scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, scheme+"://"+s.Address+"/grpc.health.v1.Health/Check",
		bytes.NewReader(frame))
	if err != nil {
		return failure(err)
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return failure(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxOutput))
	field := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	switch status := field("Grpc-Status"); {
	case status == "":
		return failure(fmt.Errorf("the answer (%s) is not gRPC", response.Status))
	case status != "0":
		return failure(fmt.Errorf("gRPC status %s: %.200s", status, field("Grpc-Message")))
	case len(body) < 7 || body[5] != 0x08 || body[6] != 1:
		return failure(errors.New("gRPC health is not SERVING"))
	}
	return outcome{health: model.HealthPassing, output: "nomad: grpc ok"}
}

func (s *Spec) probeScript(ctx context.Context, reach Reach) outcome {
	var output Output
	code, err := reach.Script(ctx, append([]string{s.Command}, s.Args...), &output)
	if err != nil {
		return failure(err)
	}
	o := outcome{health: model.HealthCritical, output: cmp.Or(output.String(), fmt.Sprint("exit code ", code))}
	switch code {
	case 0:
		o.health = model.HealthPassing
	case 1:
		o.health = model.HealthWarning
	}
	return o
}
