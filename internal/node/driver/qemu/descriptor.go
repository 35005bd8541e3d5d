// Package qemu is the qemu driver: the exec driver, with the host's QEMU as its command.
//
// So the emulator has no more of the node than any task, whatever its arguments say.
package qemu

import (
	"caravan/internal/node/driver"
	"caravan/internal/spec/driverspec"
)

// Kind declares the driver.
var Kind = driver.Kind{Descriptor: descriptor, Open: open}

var descriptor = driverspec.Descriptor{
	Name:      "qemu",
	Isolation: driverspec.Chroot,
	Can:       driverspec.Abilities{MountVolumes: true},
	NewConfig: func() driverspec.Config { return new(Config) },
}

// Config is the config block of the qemu driver.
type Config struct {
	ImagePath        string         `hcl:"image_path"`
	DriveInterface   string         `hcl:"drive_interface"`
	Accelerator      string         `hcl:"accelerator"`
	Emulator         string         `hcl:"emulator"`
	MachineType      string         `hcl:"machine_type"`
	GracefulShutdown bool           `hcl:"graceful_shutdown"`
	GuestAgent       bool           `hcl:"guest_agent"`
	PortMap          map[string]int `hcl:"port_map"`
	Args             []string       `hcl:"args"`
}

// Check implements driverspec.Config.
func (c *Config) Check(check *driverspec.Checker) {
	check.Require("image_path", c.ImagePath)
	check.OneOf("drive_interface", c.DriveInterface, "ide", "scsi", "sd", "mtd", "floppy", "pflash", "virtio", "none")
	check.OneOf("accelerator", c.Accelerator, "tcg", "kvm")
}

// Reach implements driverspec.Config. An image outside the allocation is one that the node's image_paths offers.
func (c *Config) Reach(*driverspec.Survey) {}
