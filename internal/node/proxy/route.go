package proxy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"caravan/internal/model/route"
)

// Route is a route that is ready to serve.
type Route struct {
	*route.Route
	Counters *Counters
	service  *Service
	matches  func(*route.Request) bool
	steps    []route.Step
	compress bool
}

// NewRoute compiles a route to a service. More steps follow its middlewares.
func NewRoute(spec *route.Route, service *Service, more ...route.Step) (_ *Route, err error) {
	r := &Route{Route: spec, service: service, Counters: &Counters{}}
	r.matches, err = spec.Matcher()
	if err != nil {
		return nil, err
	}
	for _, m := range spec.Middlewares {
		step, err := m.Compile()
		if err != nil { // a newer server knows it
			barrier := *spec
			barrier.Barrier, r.Route = true, &barrier
		}
		r.steps, r.compress = append(r.steps, step), r.compress || step.Compress
	}
	r.steps = append(r.steps, more...)
	return r, nil
}

// LatencyBounds are the upper ends of the buckets in Counters.
var LatencyBounds = [...]time.Duration{
	time.Millisecond, 5 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond, 500 * time.Millisecond,
	2500 * time.Millisecond, 10 * time.Second,
}

// Counters count a route's requests.
type Counters struct {
	// ByClass is by the first digit of the status.
	ByClass [6]atomic.Int64
	// ByLatency is by the time to the answer's headers. The last has no bound.
	ByLatency [len(LatencyBounds) + 1]atomic.Int64
	Nanos     atomic.Int64
}

// Outcome is how a request ended.
type Outcome struct {
	Status int
	Bytes  int64
	// Latency is the time to the answer's headers.
	Latency  time.Duration
	Instance string
	Err      error
}

// statusGone is the usual mark of a request whose caller left before its answer.
const statusGone = 499

// Serve answers a request, and then calls done, if that is not nil.
func (r *Route) Serve(w http.ResponseWriter, q *route.Request, done func(Outcome)) {
	out := &recorder{ResponseWriter: w, began: time.Now()}
	if q.ProtoMajor == 2 {
		out.stall = r.service.options.Stall
	}
	defer func() {
		bucket, _ := slices.BinarySearch(LatencyBounds[:], out.Latency)
		r.Counters.ByClass[min(out.Status/100, 5)].Add(1)
		r.Counters.ByLatency[bucket].Add(1)
		r.Counters.Nanos.Add(int64(out.Latency))
		if done != nil {
			done(out.Outcome)
		}
	}()
	if r.Barrier {
		NotFound(out)
		return
	}
	for _, step := range r.steps {
		if step.Before != nil && step.Before(out, q) {
			return
		}
	}
	if !r.compress || isGRPC(q.Request) || q.Header["Upgrade"] != nil {
		r.forward(out, q, out)
		return
	}
	gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { r.forward(w, q, out) }))(out, q.Request)
}

// NotFound is the answer to a request that no route takes.
func NotFound(w http.ResponseWriter) {
	http.Error(w, "No route takes this request.", http.StatusNotFound)
}

var hopHeaders = [...]string{"Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer"}

func (r *Route) forward(w http.ResponseWriter, q *route.Request, out *recorder) {
	wantsTrailers := strings.Contains(q.Header.Get("Te"), "trailers")
	for _, name := range hopHeaders {
		delete(q.Header, name)
	}
	if wantsTrailers {
		q.Header.Set("Te", "trailers")
	}
	response, instance, err := r.service.send(r.Route, q)
	if err != nil {
		out.Err = err
		refuse(w, q, err)
		return
	}
	defer r.service.release(instance)
	defer response.Body.Close()
	out.Instance = instance.Address
	switching := response.StatusCode == http.StatusSwitchingProtocols
	dropHopHeaders(response.Header, switching)
	for _, name := range hopHeaders {
		delete(response.Header, name)
	}
	for _, step := range slices.Backward(r.steps) {
		if step.After != nil {
			step.After(response.Header, q)
		}
	}
	if switching {
		out.Err = tunnel(out, q, response)
		return
	}
	out.Err = relayAnswer(w, response)
	if out.Err != nil {
		panic(http.ErrAbortHandler) // so that the caller does not take a part for the whole
	}
}

// refuse says no more than a stranger may know. The access log has the error.
func refuse(w http.ResponseWriter, q *route.Request, err error) {
	switch {
	case errors.Is(err, errCallerBody):
		w.Header().Set("Connection", "close")
		http.Error(w, "The request's body did not arrive.", http.StatusBadRequest)
	case q.Context().Err() != nil:
		w.WriteHeader(statusGone)
	case errors.Is(err, ErrNoInstance) || errors.Is(err, errBusy):
		w.Header().Set("Retry-After", "1")
		http.Error(w, "No instance of the service is ready.", http.StatusServiceUnavailable)
	case errors.Is(err, ErrDenied):
		http.Error(w, "The mesh does not let this request through.", http.StatusForbidden)
	default:
		http.Error(w, "The service did not answer.", http.StatusBadGateway)
	}
}

type buffer [32 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func relayAnswer(w http.ResponseWriter, response *http.Response) error {
	header := w.Header()
	header["Content-Type"] = nil // else the server would guess one
	for name, values := range response.Header {
		if own := header[name]; own != nil {
			values = append(own, values...)
		}
		header[name] = values
	}
	if len(response.Trailer) > 0 {
		delete(header, "Content-Length") // HTTP/1.1 has trailers only after chunks
	}
	w.WriteHeader(response.StatusCode)
	// An answer of unknown length may be a stream, whose every piece is awaited.
	flusher, _ := w.(http.Flusher)
	streams := response.ContentLength < 0 && flusher != nil
	if streams {
		flusher.Flush()
	}
	room := buffers.Get().(*buffer)
	defer buffers.Put(room)
	for {
		n, err := response.Body.Read(room[:])
		if n > 0 {
			if _, err := w.Write(room[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		} else if flusher != nil {
			flusher.Flush()
		}
	}
	for name, values := range response.Trailer {
		header[http.TrailerPrefix+name] = values
	}
	return nil
}

// tunnel joins the caller to the instance, as for a WebSocket, until either ends.
func tunnel(out *recorder, q *route.Request, response *http.Response) error {
	instance, ok := response.Body.(io.ReadWriteCloser)
	asked := q.Header.Get("Upgrade")
	if !ok || asked == "" || !strings.EqualFold(asked, response.Header.Get("Upgrade")) {
		err := errors.New("the instance switched to a protocol that was not asked for")
		refuse(out, q, err)
		return err
	}
	caller, buffered, err := http.NewResponseController(out.ResponseWriter).Hijack()
	if err != nil {
		refuse(out, q, err)
		return err
	}
	defer caller.Close()
	defer context.AfterFunc(q.Context(), func() { caller.Close() })()
	out.Status, out.Latency = response.StatusCode, time.Since(out.began)
	if err := writeSwitch(buffered.Writer, response.Header); err != nil {
		return err
	}
	go pass(instance, buffered, caller)
	out.Bytes, _ = io.Copy(caller, instance)
	return nil
}

func writeSwitch(w *bufio.Writer, header http.Header) error {
	fmt.Fprint(w, "HTTP/1.1 101 Switching Protocols\r\n")
	_ = header.Write(w) // Flush reports it
	fmt.Fprint(w, "\r\n")
	return w.Flush()
}

func pass(instance io.WriteCloser, from io.Reader, caller net.Conn) {
	_, _ = io.Copy(instance, from)
	instance.Close()
	caller.Close()
}

// recorder notes how a request is answered.
type recorder struct {
	http.ResponseWriter
	Outcome
	began time.Time
	// stall is set for HTTP/2, where a caller can hold up one stream and go on reading the connection.
	stall time.Duration
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *recorder) WriteHeader(status int) {
	r.Status, r.Latency = status, time.Since(r.began)
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) Write(p []byte) (int, error) {
	const buffered = 4 << 10 // so much the server takes without waiting
	r.Bytes += int64(len(p))
	if r.stall > 0 && r.Bytes >= buffered {
		defer r.watch()()
	}
	return r.ResponseWriter.Write(p)
}

func (r *recorder) Flush() {
	if r.stall > 0 {
		defer r.watch()()
	}
	_ = http.NewResponseController(r.ResponseWriter).Flush() // the next write fails too
}

func (r *recorder) watch() (stop func()) {
	control := http.NewResponseController(r.ResponseWriter)
	_ = control.SetWriteDeadline(time.Now().Add(r.stall))
	return func() { _ = control.SetWriteDeadline(time.Time{}) }
}
