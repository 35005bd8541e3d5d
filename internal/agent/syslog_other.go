//go:build !unix

package agent

import (
	"errors"
	"log/slog"
)

func openSyslog(string) (func(slog.Level, []byte), error) {
	return nil, errors.New("this system has no syslog")
}
