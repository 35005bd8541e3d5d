//go:build unix

package agent

import (
	"fmt"
	"log/slog"
	"log/syslog"
	"slices"
	"strings"
)

func openSyslog(facility string) (func(slog.Level, []byte), error) {
	names := strings.Fields("KERN USER MAIL DAEMON AUTH SYSLOG LPR NEWS UUCP CRON AUTHPRIV FTP - - - - LOCAL0 LOCAL1 LOCAL2 LOCAL3 LOCAL4 " +
		"LOCAL5 LOCAL6 LOCAL7")
	number := slices.Index(names, strings.ToUpper(facility))
	if number < 0 {
		return nil, fmt.Errorf("syslog_facility %q is not known: use DAEMON, or LOCAL0 to LOCAL7", facility)
	}
	out, err := syslog.New(syslog.Priority(number<<3), "caravan")
	if err != nil {
		return nil, fmt.Errorf("enable_syslog is set, but no syslog daemon answers: %w", err)
	}
	return func(level slog.Level, line []byte) {
		send := map[slog.Level]func(string) error{slog.LevelError: out.Err, slog.LevelWarn: out.Warning, slog.LevelInfo: out.Notice}[level]
		if send == nil {
			send = out.Debug
		}
		_ = send(string(line))
	}, nil
}
