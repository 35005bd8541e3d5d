//go:build linux

package device

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/plugin"
	"caravan/internal/spec/driverspec"
)

const (
	smi        = "nvidia-smi"
	smiTimeout = 20 * time.Second
	// freshFor keeps those who ask for statistics from running it all the time.
	freshFor = 2 * time.Second
)

// report is what "nvidia-smi -q -x" prints. Its numbers have units, and what a card cannot tell is "N/A".
type report struct {
	Driver string  `xml:"driver_version"`
	Cards  []*card `xml:"gpu"`
	at     time.Time
}

type card struct {
	Bus         string `xml:"id,attr"`
	UUID        string `xml:"uuid"`
	Model       string `xml:"product_name"`
	Minor       string `xml:"minor_number"`
	Display     string `xml:"display_mode"`
	Persistence string `xml:"persistence_mode"`
	MIG         string `xml:"mig_mode>current_mig"`
	Memory      memory `xml:"fb_memory_usage"`
	BAR1        memory `xml:"bar1_memory_usage"`
	// Drivers before 535 have the second.
	Power       power  `xml:"gpu_power_readings"`
	OldPower    power  `xml:"power_readings"`
	CoresClock  string `xml:"max_clocks>graphics_clock"`
	MemoryClock string `xml:"max_clocks>mem_clock"`
	Generation  string `xml:"pci>pci_gpu_link_info>pcie_gen>max_link_gen"`
	Lanes       string `xml:"pci>pci_gpu_link_info>link_widths>max_link_width"`
	Busy        string `xml:"utilization>gpu_util"`
	MemoryBusy  string `xml:"utilization>memory_util"`
	EncoderBusy string `xml:"utilization>encoder_util"`
	DecoderBusy string `xml:"utilization>decoder_util"`
	Temperature string `xml:"temperature>gpu_temp"`
}

type memory struct {
	Total string `xml:"total"`
	Used  string `xml:"used"`
}

type power struct {
	Limit        string `xml:"power_limit"`
	CurrentLimit string `xml:"current_power_limit"`
	Draw         string `xml:"power_draw"`
	InstantDraw  string `xml:"instant_power_draw"`
}

func (c *card) powerLimit() string { return cmp.Or(c.Power.CurrentLimit, c.OldPower.Limit) }

// nvidia asks the driver's own program, since its library cannot be loaded into a static binary.
type nvidia struct {
	ignored []string

	mu sync.Mutex
	// last is the latest report that could be had, and failure says why the try after it gave none.
	last    report
	failure error
	triedAt time.Time
}

// ask returns an empty report on a machine that has no such program.
func (n *nvidia) ask(ctx context.Context) (report, error) {
	if n == nil {
		return report{}, nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	program, missing := exec.LookPath(smi)
	if missing != nil && n.last.Cards == nil || time.Since(n.triedAt) < freshFor {
		return n.last, n.failure
	}
	output, err := plugin.Output(context.WithoutCancel(ctx), smiTimeout, nil, cmp.Or(program, smi), "-q", "-x")
	next := report{at: time.Now()}
	if err == nil {
		err = xml.Unmarshal(output, &next)
	} else if !bytes.HasPrefix(output, []byte("<")) {
		err = fmt.Errorf("%w: %.300s", err, bytes.TrimSpace(output))
	}
	n.triedAt, n.failure = time.Now(), nil
	if err != nil {
		n.failure = fmt.Errorf("%s has failed: %w", smi, err)
	} else {
		n.last = next
	}
	return n.last, n.failure
}

// join adds the cards to the devices of CDI. A card takes the place, and the edits, of those that describe it.
func (n *nvidia) join(ctx context.Context, described []*found) (all []*found, err error) {
	known, err := n.ask(ctx)
	isCard := func(d *found) bool { return d.vendor == model.VendorNVIDIACDI && d.class == "gpu" }
	for index, c := range known.Cards {
		d := c.describe(known.Driver, err)
		isThis := func(other *found) bool {
			return isCard(other) && (other.ID == c.UUID || other.ID == strconv.Itoa(index))
		}
		// A specification that an upgrade of the driver has outdated is passed over.
		if i := slices.IndexFunc(described, isThis); i >= 0 && described[i].Healthy {
			d.cdiName, d.edits = described[i].cdiName, described[i].edits
		} else if _, missing := os.Stat(c.path()); missing != nil && d.Healthy {
			d.Healthy, d.HealthDescription = false, c.path()+" is missing"
		}
		described = slices.DeleteFunc(described, isThis)
		if !slices.Contains(n.ignored, c.UUID) {
			all = append(all, d)
		}
	}
	// NVIDIA's specifications have each card twice: by its index, and by its UUID, which sorts later.
	for i, d := range described {
		twin := func(other *found) bool { return isCard(other) && reflect.DeepEqual(d.edits, other.edits) }
		if !isCard(d) || n != nil && !slices.Contains(n.ignored, d.ID) && !slices.ContainsFunc(described[i+1:], twin) {
			all = append(all, d)
		}
	}
	return all, err
}

func (c *card) path() string { return "/dev/nvidia" + c.Minor }

// describe gives a card the attributes that it has under Nomad.
func (c *card) describe(driver string, failure error) *found {
	d := &found{vendor: model.VendorNVIDIA, class: "gpu", model: c.Model, card: c, attributes: map[string]*model.DeviceAttribute{}}
	// The kernel spells the address with a shorter domain.
	address := strings.ToLower(c.Bus[max(0, len(c.Bus)-len("0000:00:00.0")):])
	d.ID, d.Locality = c.UUID, &model.NodeDeviceLocality{PciBusID: c.Bus, NUMANode: numaNodeOf("/sys/bus/pci/devices/" + address)}
	for name, text := range map[string]string{
		model.DeviceMemory: c.Memory.Total, "bar1": c.BAR1.Total, "power": c.powerLimit(), "cores_clock": c.CoresClock,
		"memory_clock": c.MemoryClock, "pci_bandwidth": c.bandwidth(),
	} {
		if amount, unit := wholeOf(text); amount != nil {
			d.attributes[name] = &model.DeviceAttribute{Int: amount, Unit: unit}
		}
	}
	for name, text := range map[string]string{"driver_version": driver, "display_state": c.Display, "persistence_mode": c.Persistence} {
		d.attributes[name] = &model.DeviceAttribute{String: &text}
	}
	switch {
	case failure != nil:
		d.HealthDescription = failure.Error()
	case c.MIG == "Enabled":
		d.HealthDescription = "it is divided by MIG: offer its parts with nvidia-ctk cdi generate"
	case d.attributes[model.DeviceMemory] == nil && c.Memory.Total != "N/A":
		d.HealthDescription = "it does not answer: " + c.Memory.Total
	default:
		d.Healthy = true
	}
	return d
}

func (c *card) bandwidth() string {
	perLane := map[string]int{"1": 250, "2": 500, "3": 985, "4": 1969, "5": 3938, "6": 7563}[c.Generation]
	lanes, _ := strconv.Atoi(strings.TrimSuffix(c.Lanes, "x"))
	if perLane*lanes == 0 {
		return ""
	}
	return fmt.Sprint(perLane*lanes, " MB/s")
}

// wholeOf reads a text such as "70.00 W". The amount is nil if it has none.
func wholeOf(text string) (amount *int64, unit string) {
	digits, unit, _ := strings.Cut(text, " ")
	number, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return nil, ""
	}
	return new(int64(math.Round(number))), unit
}

// libraryFolder is where NVIDIA's images look for the driver.
const libraryFolder = "/usr/local/nvidia/lib64"

// attachCard gives a task a card that no specification describes. One that runs the host's programs has the libraries already.
func attachCard(ctx context.Context, c *card, l *launch.Launch) {
	if _, err := os.Stat("/dev/nvidia-uvm"); err != nil {
		// CUDA has this made when it is first used, which a task may not do. If it fails, CUDA says so.
		_, _ = plugin.Output(ctx, smiTimeout, nil, "nvidia-modprobe", "-u", "-c=0")
	}
	if l.Isolation == driverspec.Unisolated {
		return
	}
	for _, path := range []string{c.path(), "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"} {
		if _, err := os.Stat(path); err == nil || path == c.path() {
			addOnce(&l.Devices.Nodes, launch.DeviceNode{HostPath: path, Path: path, Access: "rw"})
		}
	}
	if l.Isolation != driverspec.Image {
		return
	}
	l.Devices.Libraries = libraryFolder
	for name, source := range driverLibraries() {
		addOnce(&l.Mounts, launch.Mount{Source: source, Target: filepath.Join(libraryFolder, name), ReadOnly: true})
	}
	if program, err := exec.LookPath(smi); err == nil {
		addOnce(&l.Mounts, launch.Mount{Source: program, Target: "/usr/bin/" + smi, ReadOnly: true})
	}
}

// driverLibraries finds those for computing and for video, by their names.
func driverLibraries() map[string]string {
	folders := append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")),
		"/usr/lib/*-linux-gnu", "/usr/lib/*-linux-gnu/nvidia/current", "/usr/lib64", "/usr/lib", "/run/opengl-driver/lib")
	names := strings.Fields(`cuda cudadebugger nvcuvid nvidia-ml nvidia-cfg nvidia-ptxjitcompiler nvidia-nvvm* nvidia-gpucomp nvidia-opencl
		nvidia-allocator nvidia-compiler nvidia-encode nvidia-opticalflow`)
	libraries := map[string]string{}
	for _, folder := range slices.Backward(folders) {
		all, _ := filepath.Glob(filepath.Join(folder, "lib[cn][uv]*.so*")) // the pattern is sound
		for _, file := range all {
			stem, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(file), "lib"), ".so")
			wanted := slices.ContainsFunc(names, func(name string) bool { matches, _ := filepath.Match(name, stem); return matches })
			if _, err := os.Stat(file); err == nil && wanted {
				libraries[filepath.Base(file)] = file
			}
		}
	}
	return libraries
}
