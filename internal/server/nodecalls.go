package server

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
)

// HolderOf returns the RPC address of another server at which a node's link ends, or "".
func (s *Server) HolderOf(ctx context.Context, nodeID string) string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	others := s.Cluster.Others()
	answers := make(chan string, len(others))
	for _, m := range others {
		go func() {
			var holds bool
			if s.Cluster.Ask(ctx, m.RPCAddr, "holds", nodeID, &holds) != nil || !holds {
				m.RPCAddr = ""
			}
			answers <- m.RPCAddr
		}()
	}
	for range others {
		if addr := <-answers; addr != "" {
			return addr
		}
	}
	return ""
}

type nodeCall struct {
	NodeID, Method, Path string
	Body                 []byte
}

// CallNode sends a node a request of the servers' own, as JSON, and reads its answer into out.
func (s *Server) CallNode(ctx context.Context, nodeID, method, path string, in, out any) (err error) {
	call, answer := nodeCall{NodeID: nodeID, Method: method, Path: path}, []byte(nil)
	call.Body, err = json.Marshal(in)
	if err != nil {
		return err
	}
	if s.Nodes.Holds(nodeID) {
		answer, err = s.callHeldNode(ctx, call)
	} else if addr := s.HolderOf(ctx, nodeID); addr != "" {
		err = s.Cluster.Ask(ctx, addr, "node", call, &answer)
	} else {
		err = fault.Failed("No path to node %s: it has no link to a server", model.ShortID(nodeID))
	}
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(answer, out)
}

func (s *Server) callHeldNode(ctx context.Context, call nodeCall) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, call.Method, "http://"+call.NodeID+call.Path, bytes.NewReader(call.Body))
	if err != nil {
		return nil, err
	}
	response, err := s.Nodes.Transport().RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err == nil && response.StatusCode/100 != 2 {
		err = fault.New(response.StatusCode, "%s", strings.TrimSpace(string(answer)))
	}
	return answer, err
}

// Reaches reports whether any server has a link to a node.
func (s *Server) Reaches(ctx context.Context, nodeID string) bool {
	return s.Nodes.Holds(nodeID) || s.HolderOf(ctx, nodeID) != ""
}

// IsOwnNode reports whether a node runs in the agent of a server, and so is trusted with all that a server is.
func (s *Server) IsOwnNode(ctx context.Context, nodeID string) (owns bool) {
	if s.Nodes.Holds(nodeID) {
		return s.Nodes.Owns(nodeID)
	}
	addr := s.HolderOf(ctx, nodeID)
	return addr != "" && s.Cluster.Ask(ctx, addr, "owns", nodeID, &owns) == nil && owns
}
