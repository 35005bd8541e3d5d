package driverspec

import (
	"cmp"
	"reflect"
	"slices"
)

// Descriptor says what a driver is. It is the same on every system, and needs no machine.
type Descriptor struct {
	Name      string
	Isolation Isolation
	Can       Abilities
	// NewConfig returns a pointer to an empty config block: a struct whose hcl tags are the schema.
	NewConfig func() Config
}

// Isolation is how far a driver keeps its tasks from the host.
type Isolation int

const (
	// Unisolated tasks are plain processes, with the host's files and the agent's environment.
	Unisolated Isolation = iota
	// Chroot tasks run the host's programs as one of its users, with their own folder as their root.
	Chroot
	// Image tasks have the files and users of an image. Their config block is a ContainerConfig.
	Image
)

// Abilities are what a driver can do besides starting and stopping. The node refuses the rest in the driver's name.
type Abilities struct {
	Exec         bool // run a command beside a task
	Signal       bool // pass on a signal that a user sends
	MountVolumes bool
}

// Config is a driver's config block, decoded.
type Config interface {
	// Check adds the faults that the types of its keys do not show. Values may still hold ${...}.
	Check(*Checker)
	// Reach adds all that it asks for beyond the task's allocation.
	Reach(*Survey)
}

// ContainerConfig is the config block of a driver of images.
type ContainerConfig interface {
	Config
	// Container says the same in common terms. With an error, it returns what it could translate.
	Container() (*Container, error)
}

// Schema returns the struct that declares the config block.
func (d Descriptor) Schema() reflect.Type { return reflect.TypeOf(d.NewConfig()).Elem() }

// read decodes a block as far as it can be. The descriptor of an unknown driver gives nil.
func (d Descriptor) read(config map[string]any, with *decoder) Config {
	if d.NewConfig == nil {
		return nil
	}
	block := d.NewConfig()
	with.decode(config, block)
	return block
}

// Check finds the faults in a config block that is not yet interpolated.
func (d Descriptor) Check(config map[string]any) []Problem {
	checker := Checker{decoder{beforeInterpolation: true}}
	if block := d.read(config, &checker.decoder); block != nil {
		block.Check(&checker)
	}
	return checker.problems
}

// Reaches lists what a config block asks for beyond the task's allocation. With a
// site, the block is interpolated and no answer is unsure. Without, it is as submitted.
func (d Descriptor) Reaches(config map[string]any, site *Site) []Reach {
	survey := Survey{driver: d.Name, site: site}
	if block := d.read(config, &decoder{beforeInterpolation: site == nil}); block != nil {
		block.Reach(&survey)
	}
	return survey.found
}

// Container reads a config block as far as it can be read. The result is empty unless the driver runs images.
func (d Descriptor) Container(config map[string]any) (*Container, error) {
	if d.Isolation != Image {
		return &Container{}, nil
	}
	block := d.NewConfig().(ContainerConfig)
	unreadable := Decode(config, block)
	container, err := block.Container()
	return container, cmp.Or(unreadable, err)
}

// Set is the drivers that a binary has.
type Set []Descriptor

// Named returns a driver's descriptor. That of an unknown one is zero: it isolates nothing, and can do nothing.
func (s Set) Named(name string) Descriptor {
	for _, d := range s {
		if d.Name == name {
			return d
		}
	}
	return Descriptor{}
}

// Names returns the drivers' names, sorted.
func (s Set) Names() []string {
	names := make([]string, len(s))
	for i, d := range s {
		names[i] = d.Name
	}
	slices.Sort(names)
	return names
}
