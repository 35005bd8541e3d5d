package fault

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestAStatusAndACauseLastThroughWrapping(t *testing.T) {
	err := fmt.Errorf("job: %w", NotFound("no such thing: %w", io.EOF))
	if Status(err) != 404 || !errors.Is(err, io.EOF) || err.Error() != "job: no such thing: EOF" {
		t.Errorf("got %d, %v", Status(err), err)
	}
	if Status(Invalid("x")) != 400 || Status(Failed("x")) != 500 || Status(io.EOF) != 500 {
		t.Error("a status is wrong")
	}
}
