// Package fault makes errors that carry the HTTP status they are answered with.
//
// Tools match on Nomad's error texts, so the text is sent exactly as given.
package fault

import (
	"errors"
	"fmt"
	"net/http"
)

// Error is an error with an HTTP status.
type Error struct {
	Status int
	// Body, when set, is sent as JSON in place of the text.
	Body any
	err  error
}

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return errors.Unwrap(e.err) }

// New formats an error as fmt.Errorf does, and gives it a status.
func New(status int, format string, args ...any) *Error {
	return &Error{Status: status, err: fmt.Errorf(format, args...)}
}

// Invalid is a request that can never succeed as it stands (400).
func Invalid(format string, args ...any) error { return New(http.StatusBadRequest, format, args...) }

// NotFound is a missing object (404).
func NotFound(format string, args ...any) error { return New(http.StatusNotFound, format, args...) }

// Failed is a refusal that Nomad answers with 500, as it does most.
func Failed(format string, args ...any) error {
	return New(http.StatusInternalServerError, format, args...)
}

// Status returns the HTTP status of err: 500 unless it carries another.
func Status(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return http.StatusInternalServerError
}
