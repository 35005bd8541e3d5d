package redact

import "testing"

func TestWhatMayBeSecretIsTakenOut(t *testing.T) {
	for text, want := range map[string]string{
		`get https://ada:p@ss@host/a.zip?sig=abc&x=1: refused`:                            `get https://[redacted]@host/a.zip?[redacted]: refused`,
		`Restarted by check_restart: check "db" (psql -p hush) gives: hush`:               `Restarted by check_restart: check "db" fails`,
		`Not healthy: check "up" (http://h/?k=hush) gives: HTTP 503`:                      `Not healthy: check "up" fails: HTTP 503`,
		`check "db" of service "s" fails: /bin/psql -p hush, for 3s now`:                  `check "db" of service "s" fails`,
		`check "up" of service "s" fails: http://h:80/x?k=hush answered 404, for 10s now`: `check "up" of service "s" fails: http://h:80/x?[redacted] answered 404`,
		`check "up" of service "s" fails: http://h:80/, for 1s now`:                       `check "up" of service "s" fails: http://h:80/`,
		`token eyJhbGci.eyJzdWIi.c2ln was refused`:                                        `token [redacted] was refused`,
		`Task "t" exited with code 3`:                                                     `Task "t" exited with code 3`,
	} {
		if got := Message(text); got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}
