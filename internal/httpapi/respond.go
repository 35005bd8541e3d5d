package httpapi

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"caravan/internal/base/fault"
)

const (
	headerNextToken = "X-Nomad-NextToken"

	// A client that reads less than writeChunk in writeTimeout is cut off.
	writeChunk   = 256 << 10
	writeTimeout = time.Minute
	gzipAbove    = 1 << 10
)

// response notes the status of an answer, and bounds the time of each write.
type response struct {
	http.ResponseWriter
	control *http.ResponseController
	status  int
}

func newResponse(w http.ResponseWriter) *response {
	return &response{ResponseWriter: w, control: http.NewResponseController(w)}
}

func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *response) extendDeadline() {
	if r.status != http.StatusSwitchingProtocols {
		_ = r.control.SetWriteDeadline(time.Now().Add(writeTimeout))
	}
}

func (r *response) WriteHeader(status int) {
	r.status = status
	// No answer, a task's file least of all, may run as a page.
	r.Header().Set("X-Content-Type-Options", "nosniff")
	r.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	r.extendDeadline()
	r.ResponseWriter.WriteHeader(status)
}

func (r *response) Write(data []byte) (n int, err error) {
	if r.status == 0 {
		r.WriteHeader(http.StatusOK)
	}
	for n < len(data) && err == nil {
		r.extendDeadline()
		var written int
		written, err = r.ResponseWriter.Write(data[n:min(len(data), n+writeChunk)])
		n += written
	}
	return n, err
}

func (r *response) Flush() {
	if r.status == 0 {
		r.WriteHeader(http.StatusOK)
	}
	r.extendDeadline()
	_ = r.control.Flush() // the next write reports a failure
}

func (r *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	r.status = http.StatusSwitchingProtocols
	return r.control.Hijack()
}

// These hold no state between uses.
var (
	buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	zippers = sync.Pool{New: func() any {
		zipper, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
		return zipper
	}}
)

func (c *Call) respond(out *response, answer any, err error) {
	if out.status != 0 {
		return // a stream has begun, and there is no way left to report
	}
	c.SetIndexHeaders()
	status := cmp.Or(c.Status, http.StatusOK)
	if special, ok := answer.(WithStatus); ok && err == nil {
		status, answer = special.Status, special.Value
	}
	if err != nil {
		status, answer = fault.Status(err), Raw{"text/plain; charset=utf-8", []byte(err.Error())}
		if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Body != nil {
			answer = refusal.Body
		}
	}
	if list, isLong := asLongListing(answer); isLong && !c.wantsIndented() {
		out.Header().Set("Content-Type", "application/json")
		c.send(out, status, list.writeTo)
		return
	}
	raw, isRaw := answer.(Raw)
	if !isRaw && answer != nil {
		buffer := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(buffer)
		buffer.Reset()
		if err := c.encode(buffer, answer); err != nil {
			http.Error(out, "encode the answer: "+err.Error(), http.StatusInternalServerError)
			return
		}
		raw = Raw{"application/json", buffer.Bytes()}
	}
	if raw.ContentType != "" {
		out.Header().Set("Content-Type", raw.ContentType)
	}
	if len(raw.Data) < gzipAbove || !c.takesGzip() {
		out.Header().Set("Content-Length", strconv.Itoa(len(raw.Data)))
	}
	c.send(out, status, func(body io.Writer) error {
		_, err := body.Write(raw.Data)
		return err
	})
}

// send compresses a body whose length was not announced, if the caller takes that.
func (c *Call) send(out *response, status int, write func(body io.Writer) error) {
	out.Header().Set("Vary", "Accept-Encoding")
	if !c.takesGzip() || out.Header().Get("Content-Length") != "" {
		out.WriteHeader(status)
		_ = write(out) // the caller has left, or finds the body cut short
		return
	}
	out.Header().Set("Content-Encoding", "gzip")
	out.WriteHeader(status)
	zipper := zippers.Get().(*gzip.Writer)
	defer zippers.Put(zipper)
	zipper.Reset(out)
	if write(zipper) == nil {
		_ = zipper.Close()
	}
}

func (c *Call) takesGzip() bool {
	for offer := range strings.SplitSeq(c.Request.Header.Get("Accept-Encoding"), ",") {
		if name, parameters, err := mime.ParseMediaType(offer); err == nil && name == "gzip" {
			weight, err := strconv.ParseFloat(parameters["q"], 64)
			return err != nil || weight > 0
		}
	}
	return false
}

func (c *Call) wantsIndented() bool {
	return c.Query.Has("pretty") && c.Query.Get("pretty") != "false" && c.Query.Get("pretty") != "0"
}

func (c *Call) encode(buffer *bytes.Buffer, answer any) error {
	if value := reflect.ValueOf(answer); value.Kind() == reflect.Slice && value.IsNil() {
		answer = []any{}
	}
	if list, ok := answer.(Listing); ok && !c.wantsIndented() {
		return list.writeTo(buffer)
	}
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	if c.wantsIndented() {
		encoder.SetIndent("", "    ")
		return encoder.Encode(answer)
	}
	err := encoder.Encode(answer)
	if err == nil {
		buffer.Truncate(buffer.Len() - 1)
	}
	return err
}

// SetIndexHeaders is for a Stream. Other answers get the headers without it.
func (c *Call) SetIndexHeaders() {
	if c.index == 0 {
		return
	}
	contact, known := time.Duration(0), true
	if c.Server != nil && !c.Server.Leads() && c.Query.Has("stale") {
		leader, _ := c.Server.Cluster.Leader()
		contact, known = time.Since(c.Server.Cluster.Raft().LastContact()), leader.ID != ""
	}
	prefix := "X-Nomad-"
	if c.Route.has(Consul) {
		prefix = "X-Consul-"
	}
	header := c.Writer.Header()
	header.Set(prefix+"Index", strconv.FormatUint(c.index, 10))
	if c.Unwritten {
		header.Set(prefix+"Index", "0")
	}
	header.Set(prefix+"LastContact", strconv.FormatInt(contact.Milliseconds(), 10))
	header.Set(prefix+"KnownLeader", strconv.FormatBool(known))
}
