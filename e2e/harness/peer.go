package harness

import "testing"

// At returns an Agent that serves only to send requests to some other server.
func At(t testing.TB, url string) *Agent { return &Agent{t: t, URL: url} }
