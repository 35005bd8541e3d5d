// Package pushed describes the images that a cluster keeps itself, and how nodes pass layers to each other.
package pushed

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/distribution/reference"

	"caravan/internal/model"
)

// Image is one content that a name has had in a namespace.
type Image struct {
	Namespace string
	// Name has a tag, and is as short as Docker shows it.
	Name string
	// Digest is what the function Digest gives.
	Digest   string
	Variants []Variant
	// Size is what the servers each store of it, in bytes.
	Size     int64
	PushTime int64
	// ReplaceTime is when the name was given to other content, or zero.
	ReplaceTime int64 `json:",omitempty"`
	// Jobs have a version that names it. The API finds them.
	Jobs []string `json:",omitempty" cbor:"-"`
	model.Indexes
}

// Variant is an image for one kind of machine. Each blob is known by the digest of its content, and travels compressed with zstd.
type Variant struct {
	OS, Architecture, Variant string
	Config                    string
	Layers                    []string
}

// Blobs lists the digests of all its parts.
func (img *Image) Blobs() (digests []string) {
	for _, v := range img.Variants {
		digests = append(append(digests, v.Config), v.Layers...)
	}
	return digests
}

// Digest is the ID that Docker gives an image, or for several variants a digest of theirs.
func Digest(variants []Variant) string {
	if len(variants) == 1 {
		return variants[0].Config
	}
	sum := sha256.New()
	for _, v := range variants {
		sum.Write([]byte(v.Config))
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}

// IsDigest reports whether a text is a SHA-256 digest, and so is safe as a file's name.
func IsDigest(text string) bool {
	digits, ok := strings.CutPrefix(text, "sha256:")
	sum, err := hex.DecodeString(digits)
	return ok && err == nil && len(sum) == sha256.Size && digits == strings.ToLower(digits)
}

// Name is an image's name, taken apart.
type Name struct {
	Repository, Tag string
	Digest          string // wins over Tag
}

// ParseName reads a name as Docker does. Podman's "localhost/" before a name that it built counts for nothing.
func ParseName(text string) (Name, error) {
	named, err := reference.ParseNormalizedNamed(strings.TrimPrefix(text, "localhost/"))
	if err != nil {
		return Name{}, fmt.Errorf("%.200q is not an image name, such as app:1.2: %w", text, err)
	}
	name := Name{Repository: reference.FamiliarName(named), Tag: "latest"}
	if tagged, ok := named.(reference.Tagged); ok {
		name.Tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		name.Digest = digested.Digest().String()
	}
	return name, nil
}

// Tagged returns the name without its digest.
func (n Name) Tagged() string { return n.Repository + ":" + n.Tag }

// Means reports whether the name stands for an image.
func (n Name) Means(img *Image) bool {
	if n.Digest != "" {
		return n.Digest == img.Digest && img.Name[:strings.LastIndex(img.Name, ":")] == n.Repository
	}
	return img.ReplaceTime == 0 && img.Name == n.Tagged()
}

// The routes that nodes use. Each takes ?alloc=ID, and answers for that allocation's namespace.
const (
	// FindPath gives the Image that ?name= means, and BlobPath, with a digest after it, one of its blobs.
	FindPath = "/v1/internal/image"
	BlobPath = "/v1/internal/image/blob/"
	// SharePath takes a Share, and gives a Source.
	SharePath = "/v1/internal/image/share"
	// PeerPath, with a digest after it, gives a registry's blob from the node ?from=, which serves it at NodePath.
	PeerPath = "/v1/internal/image/peer/"
	NodePath = "/v1/client/image/blob/"
)

// What a node says of a registry's blob.
const (
	Wanted   = "wanted"
	Fetching = "fetching" // it is still coming from the registry
	Held     = "held"
	Missed   = "missed" // the registry, or the node From, did not give it
)

// Share is a node's word on a registry's blob.
type Share struct {
	State, Digest string
	// Repository is where the node would get it, with its host.
	Repository string
	// Private says that the registry took a login, so that the blob is for the allocation's namespace alone.
	Private bool
	From    string
}

// Source says where to get a blob that is wanted. With no node and no Wait, that is the registry.
type Source struct {
	NodeID string
	// Wait says that another node is fetching it, so ask again.
	Wait bool
	// Keep says that the cluster has other nodes, which may want it.
	Keep bool
}
