package images

import (
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model/pushed"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// maxBlobs bounds the parts of one image, over all its variants.
const maxBlobs = 4096

func (k *keeper) routes() []httpapi.Route {
	// A rule for single jobs is not enough, since a name stands for the image in every job of the namespace.
	writers := httpapi.Rule("submit-job on all of the namespace", func(c *httpapi.Call) bool {
		return c.Who.Namespace(c.Namespace(), acl.SubmitJob)
	})
	return []httpapi.Route{{
		Method: httpapi.Get, Path: "/v1/images", Permission: httpapi.ListIn(acl.ListJobs, acl.ReadJob, acl.SubmitJob), Handle: list,
		Summary: "Lists the images that were pushed, with the jobs that name them.", Answer: []pushed.Image{}, Query: httpapi.Paged(),
	}, {
		Method: httpapi.Put, Path: "/v1/image/missing", Permission: writers, Handle: k.missing,
		Summary: "Says which of some blobs have to be sent.", Request: []string{}, Answer: []string{},
	}, {
		Method: httpapi.Put, Path: "/v1/image/blob/{digest}", Permission: writers, Handle: k.upload, Traits: httpapi.Upload,
		Summary: "Takes a layer or a configuration, compressed with zstd, under the digest of its content.",
	}, {
		Method: httpapi.Put, Path: "/v1/image", Permission: writers, Handle: k.push,
		Summary: "Gives a name to an image whose blobs were sent.", Request: pushed.Image{}, Answer: pushed.Image{},
	}, {
		Method: httpapi.Delete, Path: "/v1/image", Permission: writers, Handle: k.remove,
		Summary: "Removes an image that no kept version of a job names.", Query: []string{"name"},
	}, {
		Method: httpapi.Get, Path: pushed.FindPath, Permission: httpapi.FromNode(), Handle: findForNode,
		Summary: "Tells a node what an image's name means in an allocation's namespace.", Answer: pushed.Image{},
	}, {
		Method: httpapi.Get, Path: pushed.BlobPath + "{digest}", Permission: httpapi.FromNode(), Handle: k.download,
		Traits: httpapi.Stream | httpapi.Unsynced, Summary: "Gives a node a blob of an allocation's namespace.",
	}}
}

func list(c *httpapi.Call) (any, error) {
	byNamespace := map[string]uses{}
	seen := httpapi.Where(images.All(c.State), func(i *pushed.Image) bool { return c.Sees(i.Namespace) })
	key := func(i *pushed.Image) string { return i.Namespace + "\x00" + i.Name + "\x00" + i.Digest }
	return httpapi.List(c, seen, key, func(stored *pushed.Image) *pushed.Image {
		if byNamespace[stored.Namespace] == nil {
			byNamespace[stored.Namespace] = usesIn(c.State, stored.Namespace)
		}
		img := *stored
		img.Jobs = byNamespace[img.Namespace].of(stored)
		return &img
	})
}

// blobsOf places digests in the request's namespace.
func blobsOf(c *httpapi.Call, digests ...string) (blobs []blob, err error) {
	if err := store.Require(c.State, 2, "pushing images"); err != nil {
		return nil, err
	}
	if store.Namespaces.Get(c.State, c.Namespace()) == nil {
		return nil, fault.Invalid(`there is no namespace %q: create it with "caravan namespace apply"`, c.Namespace())
	}
	if len(digests) > maxBlobs {
		return nil, fault.Invalid("the image has %d parts, and the limit is %d", len(digests), maxBlobs)
	}
	for _, digest := range digests {
		if !pushed.IsDigest(digest) {
			return nil, fault.Invalid("%.100q is not a SHA-256 digest", digest)
		}
		blobs = append(blobs, blob{ownerOf(c.State, c.Namespace()), digest})
	}
	return blobs, nil
}

func (k *keeper) missing(c *httpapi.Call) (any, error) {
	var digests []string
	if err := c.Decode(&digests); err != nil {
		return nil, err
	}
	blobs, err := blobsOf(c, digests...)
	missing := []string{}
	for _, b := range blobs {
		if !k.shelf.claim(b) && !slices.Contains(missing, b.Digest) {
			missing = append(missing, b.Digest)
		}
	}
	return missing, err
}

func (k *keeper) upload(c *httpapi.Call) (any, error) {
	blobs, err := blobsOf(c, c.Param("digest"))
	if err != nil {
		return nil, err
	}
	defer k.signal() // so that it is swept if no image follows
	return nil, k.shelf.store(blobs[0], c.Request.Body)
}

func (k *keeper) push(c *httpapi.Call) (any, error) {
	var img pushed.Image
	if err := c.Decode(&img); err != nil {
		return nil, err
	}
	name, err := pushed.ParseName(img.Name)
	if err != nil {
		return nil, fault.Invalid("%w", err)
	}
	if name.Digest != "" || len(img.Variants) == 0 {
		return nil, fault.Invalid("an image needs a name with no digest, and at least one variant")
	}
	blobs, err := blobsOf(c, img.Blobs()...)
	if err == nil {
		err = k.spread(c.Context(), blobs)
	}
	if err != nil {
		return nil, err
	}
	img.Namespace, img.Name, img.Digest, img.Size = c.Namespace(), name.Tagged(), pushed.Digest(img.Variants), 0
	for _, b := range blobs {
		info, err := os.Stat(k.shelf.path(b))
		if err != nil {
			return nil, err
		}
		img.Size += info.Size()
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		if store.Namespaces.Get(tx, img.Namespace) == nil || ownerOf(tx, img.Namespace) != blobs[0].Owner {
			return nil, fault.Invalid("the namespace %q was deleted meanwhile", img.Namespace)
		}
		return put(tx, img), nil
	})
}

// remove takes a tag with all that it has stood for, or a digest alone.
func (k *keeper) remove(c *httpapi.Call) (any, error) {
	name, err := pushed.ParseName(c.Query.Get("name"))
	if err != nil {
		return nil, fault.Invalid("%w", err)
	}
	defer k.signal()
	return c.Write(func(tx *store.Txn) (any, error) {
		found := slices.DeleteFunc(images.List(tx, c.Namespace(), name.Tagged()), func(i *pushed.Image) bool {
			return name.Digest != "" && i.Digest != name.Digest
		})
		if len(found) == 0 {
			return nil, fault.NotFound("no image %s was pushed to namespace %q", c.Query.Get("name"), c.Namespace())
		}
		used := usesIn(tx, c.Namespace())
		for _, img := range found {
			if jobs := used.of(img); len(jobs) > 0 {
				return nil, fault.New(http.StatusConflict, `%s is named by a kept version of: %.500s; it can go once those versions have, `+
					`or after "caravan job stop -purge"`, img.Name, strings.Join(jobs, ", "))
			}
			images.Delete(tx, img.Namespace, img.Name, img.Digest)
		}
		return nil, nil
	})
}

// namespaceAsked returns that of the allocation for which a node asks. The node has no right to any other.
func namespaceAsked(c *httpapi.Call) (string, error) {
	id := c.Query.Get("alloc")
	a := store.Allocs.Get(c.State, id)
	if a == nil && c.Server.Sync(c.Context()) == nil { // it may have come by way of another server
		a = store.Allocs.Get(c.Server.Store.State(), id)
	}
	if a == nil || a.NodeID != c.Who.NodeID {
		return "", httpapi.Needs("an allocation of the node's own")
	}
	return a.Namespace, nil
}

func findForNode(c *httpapi.Call) (any, error) {
	namespace, err := namespaceAsked(c)
	if err != nil {
		return nil, err
	}
	name, _ := pushed.ParseName(c.Query.Get("name"))
	if img := find(c.State, namespace, name); img != nil {
		return img, nil
	}
	return nil, fault.NotFound("no such image was pushed")
}

func (k *keeper) download(c *httpapi.Call) (any, error) {
	namespace, err := namespaceAsked(c)
	if err != nil {
		return nil, err
	}
	b := blob{ownerOf(c.State, namespace), c.Param("digest")}
	if err := k.obtain(c.Context(), b); err != nil {
		return nil, err
	}
	file, err := os.Open(k.shelf.path(b))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if c.Query.Has("doubted") && verify(b.Digest, file) != nil { // the disk has damaged it, and another server's may be whole
		_ = os.Remove(file.Name())
		return nil, fault.Failed("a server's copy of the blob %.19s was damaged", b.Digest)
	}
	_, _ = io.Copy(c.Writer, io.NewSectionReader(file, 0, maxBlob)) // the node checks what it got
	return nil, nil
}
