package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"caravan/internal/base/fault"
)

// ErrNoLink says that no server has a link to a node.
var ErrNoLink = errors.New("it has no link to a server")

// OpenNode is CallNode for an answer that is large or lasts. The caller closes it.
func (s *Server) OpenNode(ctx context.Context, nodeID, path string, in any) (io.ReadCloser, error) {
	body, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	if s.Nodes.Holds(nodeID) {
		return post(ctx, s.Nodes.Transport(), nodeID+path, bytes.NewReader(body))
	}
	addr := s.HolderOf(ctx, nodeID)
	if addr == "" {
		return nil, ErrNoLink
	}
	return post(ctx, s.Cluster.Transport(), addr+"/peer/node-stream/"+nodeID+path, bytes.NewReader(body))
}

func post(ctx context.Context, transport http.RoundTripper, target string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+target, body)
	if err != nil {
		return nil, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
	return nil, fault.New(response.StatusCode, "%s", strings.TrimSpace(string(text)))
}

// streamFromHeldNode answers another server's OpenNode.
func (s *Server) streamFromHeldNode(w http.ResponseWriter, r *http.Request) {
	question, err := io.ReadAll(r.Body)
	var answer io.ReadCloser
	if err == nil {
		answer, err = post(r.Context(), s.Nodes.Transport(), r.PathValue("node")+"/"+r.PathValue("path"), bytes.NewReader(question))
	}
	if err != nil {
		http.Error(w, err.Error(), fault.Status(err))
		return
	}
	defer answer.Close()
	_, err = io.Copy(flushing{w}, answer)
	if err != nil {
		panic(http.ErrAbortHandler) // a part must not pass for the whole
	}
}

type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.w.Write(data)
	if err == nil {
		err = http.NewResponseController(f.w).Flush()
	}
	return n, err
}
