package agents

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/base/logging"
	"caravan/internal/httpapi"
)

// monitorBacklog lines may wait for a slow reader. More are dropped, and counted.
const monitorBacklog = 512

func monitor(c *httpapi.Call) (any, error) {
	level, plain, dropped := slog.LevelInfo, c.Bool("plain", false), 0
	if name := c.Query.Get("log_level"); name != "" {
		var err error
		level, err = logging.ParseLevel(name)
		if err != nil {
			return nil, fault.Invalid("Unknown log level: %s", name)
		}
	}
	lines := make(chan []byte, monitorBacklog)
	defer c.API.Logs.Add(logging.Sink{Level: level, JSON: c.Bool("log_json", false), Write: func(_ slog.Level, line []byte) {
		if dropped > 0 {
			line = append([]byte("[WARN] monitor dropped "+strconv.Itoa(dropped)+" lines\n"), line...)
		}
		select {
		case lines <- line:
			dropped = 0
		default:
			dropped++
		}
	}})()
	c.Writer.Header().Set("Content-Type", "application/json")
	if plain {
		c.Writer.Header().Set("Content-Type", "text/plain; charset=utf-8")
	}
	for frames := json.NewEncoder(c.Writer); http.NewResponseController(c.Writer).Flush() == nil; {
		var frame struct {
			Data []byte `json:",omitempty"`
		}
		select {
		case frame.Data = <-lines:
		case <-time.After(time.Second):
		case <-c.Context().Done():
			return nil, nil
		}
		var err error
		if plain {
			_, err = c.Writer.Write(frame.Data)
		} else {
			err = frames.Encode(frame)
		}
		if err != nil {
			break
		}
	}
	return nil, nil
}
