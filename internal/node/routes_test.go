//go:build linux

package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caravan/internal/model"
	"caravan/internal/testkit"
)

func TestLogsAreReadAcrossRotatedFiles(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	a := r.place("batch", shell("t", "seq 400000", "logs { max_file_size = 1 }"))
	var want strings.Builder
	for i := range 400000 {
		fmt.Fprintln(&want, i+1)
	}
	logs := "fs/logs/" + a.ID + "?task=t&type=stdout"
	if got := r.call("GET", logs+"&plain=true&follow=true", ""); got != "200 "+want.String() {
		t.Errorf("following gave %d bytes, want %d", len(got)-4, want.Len())
	}
	if got := r.call("GET", logs+"&plain=true&origin=end&offset=1500000", ""); got != "200 "+want.String()[want.Len()-1500000:] {
		t.Errorf("the end begins %.30q", got)
	}
	r.expect(r.call("GET", logs+"&origin=end&offset=7", ""), `"Data":"NDAwMDAwCg=="`, `"File":"alloc/logs/t.stdout.2"`)
	for query, want := range map[string]string{
		"task=u&type=stdout": `400 unknown task name "u"`, "task=t": "400 must provide log type",
		"task=t&type=stdout&offset=-1": "400 error parsing offset",
	} {
		r.expect(r.call("GET", "fs/logs/"+a.ID+"?"+query, ""), want)
	}
}

func TestFilesAreServedAsTextAndSecretsNotAtAll(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	a := r.place("service", shell("t",
		"echo '<html>page' >local/a; echo hunter2 >secrets/key; ln -s ../secrets/key local/x; ln -s ../secrets local/y; "+waits("t"), ""))
	r.awaitNotes(a, "+t")
	r.awaitStatus(a, model.AllocRunning)
	for path, want := range map[string]string{
		"cat/%s?path=t/local/a":                     "200 <html>page",
		"readat/%s?path=t/local/a&offset=6&limit=2": "200 pa",
		"ls/%s?path=t/local":                        `"Name":"a"`,
		"stat/%s?path=t/local/a":                    `"Size":11`,
		"cat/%s?path=t/local/none":                  "404 ",
		"cat/%s?path=t/local":                       "400 file \"t/local\" is a directory",
		"cat/%s?path=t/local/x":                     "403 ",
		"stream/%s?path=t/local/y/key":              "403 ",
		"ls/%s?path=t/local/y":                      "403 ",
		"cat/%s?path=../../client/identity.json":    "403 ",
	} {
		r.expect(r.call("GET", "fs/"+fmt.Sprintf(path, a.ID), ""), want)
	}
	r.expect(r.call("GET", "allocation/"+a.ID+"/stats", ""), `"Tasks":{"t":`, `"RSS":`)
	r.expect(r.call("GET", "allocation/"+a.ID+"/gc", ""), "not eligible for GC")
	r.expect(r.call("PUT", "allocation/"+a.ID+"/signal", `{"Signal":"SIGNOPE"}`), "400 ")
	r.expect(r.call("PUT", "allocation/"+a.ID+"/signal", `{"Signal":"sigint"}`), "200 ")
	r.awaitNotes(a, "+t -t")
}

func TestMetaAndVolumesLastOverARestart(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	made, registered, existing := model.NewID(), model.NewID(), t.TempDir()
	r.expect(r.call("POST", "metadata", `{"Meta":{"rack":"r1"}}`), `"Meta":{"rack":"r1"}`)
	r.expect(r.call("POST", "metadata", `{"Meta":{"a b":"c"}}`), "400 ")
	r.expect(r.call("POST", "volume/host", `{"ID":"`+made+`","Name":"made","PluginID":"mkdir","Parameters":{"mode":"0750"}}`), "200 ")
	r.expect(r.call("POST", "volume/host", `{"ID":"`+registered+`","Name":"made","PluginID":"mkdir"}`), "already has")
	r.expect(r.call("POST", "volume/host", `{"ID":"`+registered+`","Name":"mine","HostPath":"`+existing+`"}`), "200 ")
	r.boot()
	info, err := os.Stat(r.Self().HostVolumes["made"].Path)
	testkit.Must(t, err)
	if r.Self().Meta["rack"] != "r1" || info.Mode().Perm() != 0o750 {
		t.Errorf("the meta is %v, and the volume's mode %v", r.Self().Meta, info.Mode())
	}
	r.expect(r.call("DELETE", "volume/host/"+made, "")+r.call("DELETE", "volume/host/"+registered, ""), "200 200 ")
	_, errMade := os.Stat(filepath.Join(r.dir, "host_volumes", made))
	if _, err := os.Stat(existing); err != nil || errMade == nil || len(r.Self().HostVolumes) > 0 {
		t.Errorf("after deletion: %v, %v, %v", errMade, err, r.Self().HostVolumes)
	}
}
