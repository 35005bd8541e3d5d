//go:build !unix

package disk

import (
	"errors"
	"io"
)

// Lock fails, since no agent runs here.
func Lock(string) (io.Closer, error) {
	return nil, errors.New("agents run on Linux; on this system Caravan is only a command line")
}
