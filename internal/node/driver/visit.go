package driver

import (
	"context"

	"caravan/internal/node/launch"
)

// Visit is what an operator may ask of a command besides its arguments.
type Visit struct {
	// User is empty for the task's own. The launch has it too, and has passed the node's denylist with it.
	User string
	// Root, if set, is the command's root in place of the task's.
	Root *Root
}

// Host is a Handle that obeys a command's Visit, or refuses it, and that can lend its view of the files.
type Host interface {
	// InFiles calls do on a thread that sees the files as the command would, and has its rights to them.
	InFiles(ctx context.Context, l *launch.Launch, cmd Command, do func() error) error
}

// Root is an image that is lent to a command.
type Root struct {
	// Layers are its folders, the lowest first, and Path is its PATH.
	Layers []string
	Path   string
	// Release gives it back.
	Release func()
}

// Lender is a Driver whose images can be the root of a command beside any task.
type Lender interface {
	Lend(ctx context.Context, l *launch.Launch, events Events) (*Root, error)
}
