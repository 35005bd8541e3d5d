// Package imagefile reads images from what "docker save" writes, and from OCI layouts, as folders or archives.
package imagefile

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"caravan/internal/model/pushed"
)

// File is an open file or folder of images.
type File struct {
	// Images has an entry for each name. One that the file gives no name has none.
	Images []*pushed.Image

	open    opener
	blobs   map[string]string // where each is, by the digest of its content
	closers []func()
}

// Open reads a file or a folder.
func Open(path string) (*File, error) {
	f := &File{}
	if root, err := os.OpenRoot(path); err == nil {
		f.closers = append(f.closers, func() { _ = root.Close() })
		f.open = func(name string) (io.ReadCloser, error) { return root.Open(name) }
		return f.finish(path, nil)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f.closers = append(f.closers, func() { _ = file.Close() })
	return f.finish(path, f.take(file))
}

// Read is Open for a stream.
func Read(name string, r io.Reader) (*File, error) {
	f := &File{}
	return f.finish(name, f.take(r))
}

func (f *File) take(r io.Reader) error {
	file, err := f.seekable(r)
	if err == nil {
		f.open, err = index(file)
	}
	return err
}

func (f *File) finish(name string, err error) (*File, error) {
	f.blobs = map[string]string{}
	if err == nil {
		err = f.readLayout()
		if len(f.Images) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
			err = f.readSaved()
		}
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(f.Images) == 0 {
		err = errors.New(`it holds no image for Linux as "docker save" writes it, and is no OCI layout ("docker export" gives neither)`)
	}
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}

// Close removes what was made to read it.
func (f *File) Close() {
	for _, closer := range f.closers {
		closer()
	}
}

func (f *File) document(name string, into any) (digest string, err error) {
	file, err := f.open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, 8<<20))
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(data)), nil
}

// variant returns nothing for what no node could run, such as an attestation.
func (f *File) variant(configFile string, layerFiles []string) ([]pushed.Variant, error) {
	var config struct {
		v1.Platform
		RootFS v1.RootFS
	}
	digest, err := f.document(configFile, &config)
	if err != nil || config.RootFS.Type != "layers" || cmp.Or(config.OS, "linux") != "linux" {
		return nil, err
	}
	if len(config.RootFS.DiffIDs) != len(layerFiles) {
		return nil, errors.New("an image's manifest and configuration list different layers")
	}
	v := pushed.Variant{OS: config.OS, Architecture: config.Architecture, Variant: config.Variant, Config: digest}
	f.blobs[digest] = configFile
	for i, id := range config.RootFS.DiffIDs {
		v.Layers, f.blobs[id.String()] = append(v.Layers, id.String()), layerFiles[i]
	}
	return []pushed.Variant{v}, nil
}

func (f *File) readSaved() error {
	var manifest []struct {
		Config           string
		RepoTags, Layers []string
	}
	if _, err := f.document("manifest.json", &manifest); err != nil {
		return err
	}
	for _, saved := range manifest {
		variants, err := f.variant(saved.Config, saved.Layers)
		if err != nil {
			return err
		}
		if len(saved.RepoTags) == 0 {
			f.add("", variants)
		}
		for _, name := range saved.RepoTags {
			f.add(name, variants)
		}
	}
	return nil
}

// add takes entries of one name for variants of one image, if they are for different machines.
func (f *File) add(name string, variants []pushed.Variant) {
	if len(variants) == 0 {
		return
	}
	at := slices.IndexFunc(f.Images, func(img *pushed.Image) bool {
		return img.Name == name && !slices.ContainsFunc(img.Variants, func(v pushed.Variant) bool {
			return v.Architecture == variants[0].Architecture && v.Variant == variants[0].Variant
		})
	})
	if at < 0 {
		at, f.Images = len(f.Images), append(f.Images, &pushed.Image{Name: name})
	}
	img := f.Images[at]
	img.Variants = append(img.Variants, variants...)
	img.Digest = pushed.Digest(img.Variants)
}

func (f *File) readLayout() error {
	var top v1.Index
	if _, err := f.document("index.json", &top); err != nil {
		return err
	}
	budget := 1024
	for _, entry := range top.Manifests {
		variants, err := f.variantsOf(entry, &budget)
		if err != nil {
			return err
		}
		name := entry.Annotations[v1.AnnotationRefName]
		if !strings.ContainsAny(name, ":/") { // it is a tag alone
			name = ""
		}
		f.add(cmp.Or(entry.Annotations["io.containerd.image.name"], name), variants)
	}
	return nil
}

func blobFile(d v1.Descriptor) string {
	return "blobs/" + strings.Replace(string(d.Digest), ":", "/", 1)
}

// variantsOf passes over the variants that an index lists and the file lacks, as an engine saves only those that it has.
func (f *File) variantsOf(entry v1.Descriptor, budget *int) (all []pushed.Variant, err error) {
	*budget--
	if *budget < 0 {
		return nil, errors.New("it has more than 1,024 manifests")
	}
	var manifest struct {
		Manifests, Layers []v1.Descriptor
		Config            v1.Descriptor
	}
	_, err = f.document(blobFile(entry), &manifest)
	if err == nil && len(manifest.Manifests) == 0 {
		var layers []string
		for _, layer := range manifest.Layers {
			layers = append(layers, blobFile(layer))
		}
		all, err = f.variant(blobFile(manifest.Config), layers)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, inner := range manifest.Manifests {
		variants, failure := f.variantsOf(inner, budget)
		all, err = append(all, variants...), cmp.Or(err, failure)
	}
	return all, err
}

// Pack writes a blob as the servers take it.
func (f *File) Pack(digest string, to io.Writer) error {
	file, err := f.open(f.blobs[digest])
	if err != nil {
		return err
	}
	defer file.Close()
	plain, _, err := unpacked(file)
	if err != nil {
		return err
	}
	defer plain.Close()
	packer, err := zstd.NewWriter(to, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithZeroFrames(true))
	if err != nil {
		return err
	}
	_, err = io.Copy(packer, plain)
	return errors.Join(err, packer.Close())
}
