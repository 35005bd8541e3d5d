// Package rpc is the part of the CSI protocol that an orchestrator needs: its messages, and calls by gRPC.
//
// It speaks over net/http's HTTP/2. The specification's own Go package would
// bring grpc-go into the binary, and its tables into the start of every process.
package rpc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Conn is the way to one plugin.
type Conn interface {
	// Call fills in the answer, which may be nil. A plugin's refusal is an *Error.
	Call(ctx context.Context, method string, request, answer any) error
	Close()
}

// Code is gRPC's kind of failure.
type Code int

// The codes that are told apart.
const (
	InvalidArgument    Code = 3
	NotFound           Code = 5
	AlreadyExists      Code = 6
	PermissionDenied   Code = 7
	ResourceExhausted  Code = 8
	FailedPrecondition Code = 9
	OutOfRange         Code = 11
	Unimplemented      Code = 12
	Unauthenticated    Code = 16
)

// Error is a plugin's refusal.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string {
	names := strings.Fields(`OK Canceled Unknown InvalidArgument DeadlineExceeded NotFound AlreadyExists PermissionDenied
		ResourceExhausted FailedPrecondition Aborted OutOfRange Unimplemented Internal Unavailable DataLoss Unauthenticated`)
	if e.Code < 0 || int(e.Code) >= len(names) {
		return e.Message
	}
	return names[e.Code] + ": " + e.Message
}

// CodeOf returns 0 for an error that is no refusal.
func CodeOf(err error) Code {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return 0
}

const (
	// frameHead is a flag for compression, and the size of the message.
	frameHead = 5
	// maxAnswer is gRPC's usual limit.
	maxAnswer = 4 << 20
)

type client struct{ transport *http.Transport }

// Connect returns a Conn that dials whenever it has no connection.
func Connect(dial func(context.Context) (net.Conn, error)) Conn {
	transport := &http.Transport{
		Protocols: new(http.Protocols), DisableCompression: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return client{transport}
}

func (c client) Close() { c.transport.CloseIdleConnections() }

func (c client) Call(ctx context.Context, method string, request, answer any) error {
	frame := encode(make([]byte, frameHead), reflect.ValueOf(request))
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-frameHead))
	asked, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/csi.v1."+method, bytes.NewReader(frame))
	if err != nil {
		return err
	}
	asked.Header.Set("Content-Type", "application/grpc")
	asked.Header.Set("TE", "trailers")
	if deadline, ok := ctx.Deadline(); ok {
		asked.Header.Set("Grpc-Timeout", fmt.Sprint(max(1, time.Until(deadline).Milliseconds()), "m"))
	}
	response, err := c.transport.RoundTrip(asked)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	frame, err = io.ReadAll(io.LimitReader(response.Body, frameHead+maxAnswer+1))
	if err != nil {
		return err
	}
	if len(frame) > frameHead+maxAnswer {
		return fmt.Errorf("its answer is over the limit of %d MiB", maxAnswer>>20)
	}
	if err := verdictOf(response); err != nil || answer == nil {
		return err
	}
	if len(frame) < frameHead || frame[0] != 0 {
		return errMalformed
	}
	return decode(frame[frameHead:], reflect.ValueOf(answer).Elem())
}

// verdictOf reads the trailer, or the header of an answer that has no body.
func verdictOf(response *http.Response) error {
	get := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	code, err := strconv.Atoi(get("Grpc-Status"))
	if err != nil {
		return errMalformed
	}
	if code == 0 {
		return nil
	}
	message, _ := url.PathUnescape(get("Grpc-Message")) // one that is not escaped is shown as it is
	return &Error{Code(code), cmp.Or(message, get("Grpc-Message"))}
}
