//go:build linux

// Package image fetches container images and keeps their layers, unpacked and shared.
//
// Nothing is trusted before its digest is verified, and a layer gets its name
// only once it is whole. An image stays while any run holds it.
package image

import (
	"fmt"
	"strings"

	"github.com/distribution/reference"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"caravan/internal/node/check"
)

// Image is an image that is ready to run.
type Image struct {
	ID     string // the digest of its configuration
	Source string `json:",omitempty"` // the digest of the manifest or index that its name stood for
	Config v1.ImageConfig
	Health check.OfImage `json:",omitzero"`
	// Layers are the IDs of the stored layers, the lowest first.
	Layers []string

	// Known only while it is fetched.
	hashes   []string // of the uncompressed layers
	platform v1.Platform
}

// Reference is an image's full name.
type Reference struct {
	Host       string // "docker.io" for Docker Hub
	Repository string
	Tag        string
	Digest     string // wins over Tag
}

// ParseReference reads a name as Docker does.
func ParseReference(name string) (Reference, error) {
	plain := strings.TrimPrefix(strings.TrimPrefix(name, "https://"), "http://")
	named, err := reference.ParseNormalizedNamed(plain)
	if err != nil {
		return Reference{}, fmt.Errorf("%q is not an image name, such as redis:7 or registry.example.com/team/app:1.2: %w", name, err)
	}
	ref := Reference{Host: CanonicalHost(reference.Domain(named)), Repository: reference.Path(named), Tag: "latest"}
	if ref.Host == dockerHub && !strings.Contains(ref.Repository, "/") {
		ref.Repository = "library/" + ref.Repository
	}
	if tagged, ok := named.(reference.Tagged); ok {
		ref.Tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		ref.Tag, ref.Digest = "", digested.Digest().String()
	}
	return ref, nil
}

func (r Reference) String() string {
	if r.Digest != "" {
		return r.Host + "/" + r.Repository + "@" + r.Digest
	}
	return r.Host + "/" + r.Repository + ":" + r.Tag
}

const dockerHub = "docker.io"

// CanonicalHost reduces a registry's address, which may be a URL, to its host. Docker Hub's names all become "docker.io".
func CanonicalHost(address string) string {
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	host, _, _ := strings.Cut(strings.ToLower(address), "/")
	switch host = strings.TrimSuffix(host, ":443"); host {
	case "index.docker.io", "registry-1.docker.io", "registry.docker.io", "registry.hub.docker.com", "hub.docker.com":
		return dockerHub
	}
	return host
}
