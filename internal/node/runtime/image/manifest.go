//go:build linux

package image

import (
	"cmp"
	"context"
	_ "crypto/sha256" // the digest package looks these up
	_ "crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"caravan/internal/node/check"
)

const (
	manifestTypes = v1.MediaTypeImageIndex + ", " + v1.MediaTypeImageManifest +
		", application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json"
	maxDocument = 8 << 20
	maxLayers   = 490 // an overlay takes 500
)

// manifest is an image's manifest or an index of them, in OCI's or Docker's form.
type manifest struct {
	SchemaVersion int
	Manifests     []v1.Descriptor
	Config        v1.Descriptor
	Layers        []v1.Descriptor

	source string // the digest of the first document on the way to it
	listed bool   // an index gave it for this machine
}

// document fetches a manifest, and verifies it if its digest is known.
func (s *session) document(ctx context.Context, name string, tell func(string)) (data []byte, err error) {
	verify := strings.Contains(name, ":")
	if verify && digest.Digest(name).Validate() != nil {
		return nil, fatal{fmt.Errorf("%q is not a valid digest", brief(name))}
	}
	err = retry(ctx, tell, func() error {
		response, err := s.request(ctx, http.MethodGet, "/manifests/"+name, manifestTypes)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		data, err = readDocument(response.Body, s.host, name, verify)
		return err
	})
	return data, err
}

// readDocument reads a manifest or a configuration. With verify, its name is its digest.
func readDocument(body io.Reader, host, name string, verify bool) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(body, maxDocument+1))
	switch want := digest.Digest(name); {
	case err != nil:
		return nil, err
	case len(data) > maxDocument:
		return nil, fatal{fmt.Errorf("%s is larger than %d bytes", name, maxDocument)}
	case verify && want.Algorithm().FromBytes(data) != want:
		return nil, fatal{fmt.Errorf("what %s sent does not match the digest %s", host, want)}
	}
	return data, nil
}

// moved reports whether a tag may stand for something new. It asks briefly, since
// a cached image is at hand, and with HEAD, which Docker Hub's rate limit does not count.
func (s *session) moved(ctx context.Context, tag, from string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	response, err := s.request(ctx, http.MethodHead, "/manifests/"+tag, manifestTypes)
	if err != nil {
		return errors.As(err, new(*StatusError)), err // a GET's answer says more
	}
	response.Body.Close()
	return from == "" || response.Header.Get("Docker-Content-Digest") != from, nil
}

// manifest returns the manifest of the image for this machine.
func (s *session) manifest(ctx context.Context, ref Reference, tell func(string)) (*manifest, error) {
	const mostDocuments = 16
	queue, source := []v1.Descriptor{{Digest: digest.Digest(cmp.Or(ref.Digest, ref.Tag))}}, ""
	var offered []string
	for range mostDocuments {
		if len(queue) == 0 {
			return nil, errPlatform(strings.Join(offered, ", "))
		}
		next := queue[0]
		data, err := s.document(ctx, next.Digest.String(), tell)
		if err != nil {
			return nil, err
		}
		source = cmp.Or(source, digest.FromBytes(data).String())
		m := manifest{source: source, listed: platformOf(next).Architecture != ""}
		switch err := json.Unmarshal(data, &m); {
		case err != nil:
			return nil, fatal{fmt.Errorf("%s did not answer with a manifest; is it a registry? (%w)", s.host, err)}
		case m.SchemaVersion == 1:
			return nil, fatal{errors.New("the image has Docker's retired schema 1; push it again with a current tool")}
		case len(m.Manifests) == 0:
			return &m, nil
		}
		for _, entry := range m.Manifests {
			if p := platformOf(entry); p.OS != "unknown" && p.OS != "" {
				offered = append(offered, p.OS+"/"+p.Architecture)
			}
		}
		// An index within an index may have nothing for this machine, and the next may.
		queue = bestFirst(append(m.Manifests, queue[1:]...))
	}
	return nil, fatal{errors.New("the image's indexes are nested too deeply")}
}

// fit says how well a platform suits this machine: 0 is not at all.
func fit(p v1.Platform) int {
	switch {
	case p.OS != "linux" && p.OS != "":
		return 0
	case p.Architecture == runtime.GOARCH && (p.Variant == "" || p.Variant == "v1" || p.Variant == "v8"):
		return 4
	case p.Architecture == runtime.GOARCH:
		return 3
	case p.Architecture == "":
		return 2
	case p.Architecture == map[string]string{"amd64": "386", "arm64": "arm"}[runtime.GOARCH]:
		return 1
	}
	return 0
}

func platformOf(entry v1.Descriptor) v1.Platform { return *cmp.Or(entry.Platform, &v1.Platform{}) }

// bestFirst drops the entries that are no image for this machine. Among equals, the first listed stays first.
func bestFirst(entries []v1.Descriptor) []v1.Descriptor {
	entries = slices.DeleteFunc(entries, func(entry v1.Descriptor) bool {
		isArtifact := entry.ArtifactType != "" && entry.Platform == nil && entry.ArtifactType != v1.MediaTypeImageConfig
		return fit(platformOf(entry)) == 0 || entry.Digest.Validate() != nil || isArtifact
	})
	slices.SortStableFunc(entries, func(a, b v1.Descriptor) int { return fit(platformOf(b)) - fit(platformOf(a)) })
	return entries
}

func errPlatform(offered string) error {
	return fatal{fmt.Errorf("the image is built for %s, and this node is linux/%s; "+
		"build it for that too, or add a constraint on ${attr.cpu.arch}",
		brief(offered), runtime.GOARCH)}
}

func parseConfig(data []byte) (*Image, error) {
	var config struct {
		v1.Platform
		Config v1.ImageConfig
		RootFS v1.RootFS
	}
	if err := json.Unmarshal(data, &config); err != nil || config.RootFS.Type != "layers" {
		return nil, fatal{errors.New("it is not a container image: its configuration lists no layers")}
	}
	if config.OS != "linux" && config.OS != "" {
		return nil, errPlatform(config.OS + "/" + config.Architecture)
	}
	if len(config.RootFS.DiffIDs) > maxLayers {
		return nil, fatal{fmt.Errorf("the image has more than %d layers", maxLayers)}
	}
	config.Config.Labels = nil
	img := &Image{ID: digest.FromBytes(data).String(), Config: config.Config, platform: config.Platform}
	var docker struct {
		Config struct{ Healthcheck check.OfImage }
	}
	_ = json.Unmarshal(data, &docker) // what Docker could not read is no check
	img.Health = docker.Config.Healthcheck
	for _, id := range config.RootFS.DiffIDs {
		if id.Validate() != nil || id.Algorithm() != digest.SHA256 {
			return nil, fatal{fmt.Errorf("the image names a layer %q, which is not a SHA-256 digest", brief(id.String()))}
		}
		img.hashes = append(img.hashes, id.Encoded())
	}
	img.Layers = stackedIDs(img.hashes)
	return img, nil
}

// warnIfForeign does not refuse, since many images are mislabelled, and the kernel may have an emulator.
func (img *Image) warnIfForeign(tell func(string)) {
	if fit(img.platform) == 0 {
		tell("This may not run: " + errPlatform("linux/"+img.platform.Architecture).Error())
	}
}
