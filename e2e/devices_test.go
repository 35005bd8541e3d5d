package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func program(t *testing.T, dir, name, script string) string {
	testkit.Must(t, os.MkdirAll(dir, 0o755))
	// By a child, since a descriptor that another test's fork inherits would keep the file from being run.
	harness.Exec(t, nil, "#!/bin/sh\n"+script, "sh", "-c", `cat >"$0" && chmod +x "$0"`, filepath.Join(dir, name))
	return filepath.Join(dir, name)
}

func withDevice(name, more string) string {
	return fmt.Sprintf("resources {\ncpu = 50\nmemory = 64\ndevice %q {\n%s\n}\n}", name, more)
}

func TestATaskGetsItsCDIDevicesAndNoOthers(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	specs, host := harness.Dir(t), harness.Dir(t)
	// Nobody has these numbers, so a task that may open one is told that there is no such device.
	harness.Must(t, "sh", "-ec", `cd "$0"; mount -t tmpfs tmpfs .; cd "$0"; mknod -m 660 small c 240 0; mknod -m 660 large c 240 1; echo manual >manual`, host)
	hook := program(t, harness.Dir(t), "hook", `bundle=$(/bin/sed 's/.*"bundle":"\([^"]*\)".*/\1/')
echo "$1" >"$(/bin/sed 's/.*"path":"\([^"]*\)".*/\1/' "$bundle/config.json")/hooked"`)
	testkit.Must(t, os.WriteFile(specs+"/misnamed.yml", nil, 0o644))
	testkit.Must(t, os.WriteFile(specs+"/broken.json", []byte("{"), 0o644))
	testkit.Must(t, os.WriteFile(specs+"/cards.yaml", fmt.Appendf(nil, `cdiVersion: 0.7.0
kind: example.com/card
containerEdits:
  env: [CARDS=here]
  additionalGids: [44]
  mounts: [{hostPath: %[1]s/manual, containerPath: /opt/manual, options: [ro, bind]}]
  hooks: [{hookName: createContainer, path: %[2]s, args: [hook, adapted]}]
devices:
- {name: small, annotations: {memory: 4 GiB}, containerEdits: {deviceNodes: [{path: /dev/card0, hostPath: %[1]s/small}]}}
- {name: large, annotations: {memory: 16 GiB, model: L}, containerEdits: {deviceNodes: [{path: /dev/card1, hostPath: %[1]s/large}]}}
- {name: gone, annotations: {model: G}, containerEdits: {deviceNodes: [{path: /dev/card2, hostPath: %[1]s/gone}]}}
- {name: all, containerEdits: {env: [ALL=1]}}
`, host, hook), 0o644))
	y := newYard(t, harness.Options{Config: fmt.Sprintf("%s\nclient { cdi_spec_dirs = [%q] }", withACLs, specs)})
	y.Bootstrap()
	harness.Contains(t, y.Must("node", "status", "-self", "-verbose"), "example.com/card/L[large]", "16 GiB", "gone is missing")
	harness.Contains(t, y.Log(), "broken.json", "misnamed.yml is not read")
	var token struct{ SecretID string }
	y.Put("/v1/acl/policy/p", object{"Name": "p", "Rules": `namespace "default" { policy = "write" }`}, nil)
	y.Put("/v1/acl/token", object{"Type": "client", "Policies": []string{"p"}}, &token)
	y.Token = token.SecretID

	const look = "exec 2>&1; echo $CARAVAN_DEVICES $CARDS $CARAVAN_DEVICE_MEMORY_LIMIT; id -G; cat /opt/manual /hooked; ls /dev/card*; cat /dev/card*; mknod /tmp/o c 240 0 && cat /tmp/o"
	large := withDevice("example.com/card", "memory = 4096\nconstraint {\nattribute = \"${device.attr.memory}\"\noperator = \">\"\nvalue = \"8000 MiB\"\n}")
	given := []string{"example.com/card=large here 4096", " 44", "manual\n", "/dev/card1: No such device", "not: card0", "not: /tmp/o: No such device"}
	inImage := []string{"card=large here 4096", "adapted", "'/dev/card1': No such device", "not: card0", "'/tmp/o': Operation not permitted"}
	y.try("first",
		trial{"docker", shellTask("main", "docker", "mkdir -p /tmp; "+look, "", large), inImage},
		trial{"podman", shellTask("main", "podman", "mkdir -p /tmp; "+look, "", large), inImage},
		trial{"exec", shellTask("main", "exec", look, "", large), given},
		trial{"none", shellTask("main", "exec", "ls /dev; echo $CARDS.", "", ""), []string{"null", "not: card", "not: here"}},
		trial{"numa", shellTask("main", "exec", "grep _allowed_list /proc/self/status", "",
			"resources {\ncores = 1\nmemory = 64\nnuma {\naffinity = \"require\"\ndevices = [\"card\"]\n}\ndevice \"card\" {}\n}"), []string{"Mems_allowed_list:\t0"}})
	y.submit(`job "greedy" { group "g" {` + "\ncount = 3\n" + shellTask("main", "exec", "sleep 600", "", withDevice("card", "count = 1")) + "} }")
	y.WaitRunning("greedy", 2)
	awaitPrinted(t, y.Agent, `asks for 1 of device "card"; the most that are free is 0`, "why", "greedy")
}

// The stand-in for nvidia-smi prints what the real one does, for two cards.
const smiCard = `<gpu id="00000000:0%[1]d:00.0"><product_name>Tesla T4</product_name><display_mode>Enabled</display_mode>
<persistence_mode>Disabled</persistence_mode><mig_mode><current_mig>N/A</current_mig></mig_mode><uuid>GPU-%[1]d</uuid><minor_number>%[1]d</minor_number>
<fb_memory_usage><total>15360 MiB</total><used>12%[1]d MiB</used></fb_memory_usage><bar1_memory_usage><total>256 MiB</total><used>2 MiB</used></bar1_memory_usage>
<utilization><gpu_util>7 %%</gpu_util></utilization><temperature><gpu_temp>31 C</gpu_temp></temperature>
<gpu_power_readings><power_draw>9.80 W</power_draw><current_power_limit>70.00 W</current_power_limit></gpu_power_readings>
<max_clocks><graphics_clock>1590 MHz</graphics_clock><mem_clock>5001 MHz</mem_clock></max_clocks></gpu>`

func TestNVIDIACardsAreFoundWithNoPlugin(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	driver := harness.Dir(t)
	harness.Must(t, "sh", "-ec", `mount -t tmpfs tmpfs "$0"; cd "$0"; cp -a /dev/null /dev/zero /dev/full /dev/urandom /dev/random /dev/tty /dev/ptmx .
		for name in 0 1 2 ctl -uvm; do mknod -m 666 nvidia$name c 1 5; done; mount --bind "$0" /dev; echo cuda >"$1/libcuda.so.1"`, harness.Dir(t), driver)
	program(t, driver, "nvidia-smi", fmt.Sprintf(`cat <<'END'
<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log><driver_version>550.54.15</driver_version>%s%s%s</nvidia_smi_log>
END`, fmt.Sprintf(smiCard, 0), fmt.Sprintf(smiCard, 1), fmt.Sprintf(smiCard, 2)))
	y := newYard(t, harness.Options{
		Env:    []string{"PATH=" + driver + ":" + os.Getenv("PATH"), "LD_LIBRARY_PATH=" + driver},
		Config: `plugin "nomad-device-nvidia" { config { enabled = true, ignored_gpu_ids = ["GPU-0", "GPU-2"] } }`,
	})
	harness.Contains(t, y.Nomad("node", "status", "-self", "-verbose"), "nvidia/gpu/Tesla T4[GPU-1]", "121 / 15360 MiB", "70 W", "550.54.15")
	y.submit(`job "cuda" { group "g" {` + "\n" + shellTask("main", "docker", "sleep 600", "", withDevice("nvidia/gpu/Tesla T4",
		"affinity {\nattribute = \"${device.attr.memory}\"\noperator = \">\"\nvalue = \"8 GiB\"\nweight = 50\n}")) + "} }")
	alloc := y.WaitRunning("cuda", 1)[0]
	harness.Contains(t, y.shell(alloc.ID, "main", "echo $NVIDIA_VISIBLE_DEVICES; echo /dev/nv*; cat $LD_LIBRARY_PATH/libcuda.so.1; nvidia-smi"),
		"GPU-1\n/dev/nvidia-uvm /dev/nvidia1 /dev/nvidiactl\n", "cuda\n", "nvidia_smi_log")
	harness.Contains(t, y.Must("alloc", "status", "-stats", alloc.ID), "Tesla T4[GPU-1]", "10 / 70 W")
}
