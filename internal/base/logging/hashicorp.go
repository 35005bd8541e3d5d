package logging

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// repeatAfter is how long a library's warning is not repeated, since Raft
// reports an absent server several times a second.
const repeatAfter = 10 * time.Second

type adapter struct {
	logger *slog.Logger
	mu     sync.Mutex
	warned map[string]time.Time
}

// ForHashiCorp passes a library's log on, one level quieter for what is routine.
func ForHashiCorp(logger *slog.Logger, module string) hclog.Logger {
	intercepted := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	intercepted.RegisterSink(&adapter{logger: logger.WithGroup(module), warned: map[string]time.Time{}})
	return intercepted
}

func (a *adapter) Accept(_ string, level hclog.Level, message string, args ...any) {
	ours := LevelTrace
	switch {
	case level == hclog.Info || message == "heartbeat timeout reached, starting election":
		ours = slog.LevelDebug
	case level >= hclog.Warn:
		ours = slog.LevelWarn
		a.mu.Lock()
		if time.Since(a.warned[message]) < repeatAfter {
			ours = slog.LevelDebug
		} else {
			a.warned[message] = time.Now()
		}
		a.mu.Unlock()
	}
	if !a.logger.Enabled(context.Background(), ours) {
		return
	}
	for i, arg := range args {
		if format, ok := arg.(hclog.Format); ok {
			args[i] = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		}
	}
	a.logger.Log(context.Background(), ours, message, args...)
}
