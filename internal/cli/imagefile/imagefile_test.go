package imagefile

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
)

func zipped(t *testing.T, content []byte) []byte {
	var out bytes.Buffer
	packer := gzip.NewWriter(&out)
	_, err := packer.Write(content)
	testkit.Must(t, err)
	testkit.Must(t, packer.Close())
	return out.Bytes()
}

func TestEachFormOfAnImageGivesTheSameBlobs(t *testing.T) {
	layer := registry.Tar(t, registry.Text("hello", "world"))
	id := fmt.Sprintf("sha256:%x", sha256.Sum256(layer))
	config := `{"os": "linux", "architecture": "amd64", "rootfs": {"type": "layers", "diff_ids": ["` + id + `"]}}`
	saved := registry.Tar(t, registry.Text("c.json", config), registry.Text("l.tar", string(layer)),
		registry.Text("manifest.json", `[{"Config": "c.json", "RepoTags": ["app:1"], "Layers": ["l.tar"]}]`))
	layout := registry.Tar(t, registry.Text("blobs/sha256/c", config), registry.Text("blobs/sha256/l", string(zipped(t, layer))),
		registry.Text("blobs/sha256/m", `{"config": {"digest": "sha256:c"}, "layers": [{"digest": "sha256:l"}]}`),
		registry.Text("index.json", `{"manifests": [{"digest": "sha256:m", "annotations": {"org.opencontainers.image.ref.name": "app:1"}}]}`))
	for form, content := range map[string][]byte{"saved": saved, "zipped": zipped(t, saved), "layout": layout} {
		file, err := Read(form, bytes.NewReader(content))
		testkit.Must(t, err)
		var packed bytes.Buffer
		testkit.Must(t, file.Pack(id, &packed))
		file.Close()
		plain, err := zstd.DecodeTo(nil, packed.Bytes())
		testkit.Must(t, err)
		if img := file.Images[0]; img.Name != "app:1" || img.Variants[0].Layers[0] != id || !bytes.Equal(plain, layer) {
			t.Errorf("%s gives %+v", form, img)
		}
	}
	if _, err := Read("export.tar", bytes.NewReader(layer)); err == nil || !strings.Contains(err.Error(), "docker export") {
		t.Errorf("a container's files give %v", err)
	}
}
