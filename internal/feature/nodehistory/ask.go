package nodehistory

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/server"
)

const (
	// A node answers at once, and then says something each second, however long its search takes.
	answerWithin, longestSilence = 3 * time.Second, 15 * time.Second
	// mostOpening bounds the nodes that one request is waiting to hear from for the first time.
	mostOpening = 256
	// largestObject is more than the longest line takes as JSON, and than the most series do.
	largestObject = 64 << 20
)

// asker asks nodes on behalf of one request.
type asker struct {
	server  *server.Server
	opening chan struct{}
}

func newAsker(s *server.Server) asker { return asker{s, make(chan struct{}, mostOpening)} }

// ask passes each object of a node's answer to take, and returns nil once that is whole.
func ask[T any](ctx context.Context, a asker, node *model.Node, path string, query any, take func(*T) error) *history.Unreached {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a.opening <- struct{}{}
	silence := time.AfterFunc(answerWithin, func() { cancel(errors.New("it does not answer")) })
	defer silence.Stop()
	body, err := a.server.OpenNode(ctx, node.ID, path, query)
	<-a.opening
	if err == nil {
		defer body.Close()
		err = readObjects(body, silence, take)
	}
	if err == nil {
		return nil
	}
	missing := &history.Unreached{NodeID: node.ID, NodeName: node.Name, Reason: err.Error()}
	switch {
	case ctx.Err() != nil:
		missing.Reason = context.Cause(ctx).Error()
	case errors.Is(err, server.ErrNoLink):
		missing.Reason += ", and its status is " + node.Status
	case fault.Status(err) == http.StatusNotFound:
		missing.Reason, missing.Outdated = "it runs an older release, which keeps no history", true
	}
	return missing
}

func readObjects[T any](body io.Reader, silence *time.Timer, take func(*T) error) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, largestObject)
	for {
		silence.Reset(longestSilence)
		if !lines.Scan() {
			break
		}
		silence.Stop() // a slow caller is not the node's fault
		var object *T
		if err := json.Unmarshal(lines.Bytes(), &object); err != nil {
			return errors.New("its answer broke off")
		}
		if object == nil {
			continue
		}
		if err := take(object); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("its answer broke off: %w", err)
	}
	return nil
}
