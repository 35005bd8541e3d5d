// Package images keeps the images that users push, and tells nodes which other node has a registry's layer.
//
// The log holds only what an image consists of. Its blobs are files, of which every server gets a copy.
package images

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"caravan/internal/feature"
	"caravan/internal/model"
	"caravan/internal/model/pushed"
	"caravan/internal/server"
	"caravan/internal/server/store"
)

var images = store.NewTable("images", func(i *pushed.Image) store.Key { return store.Key{i.Namespace, i.Name, i.Digest} }).Since(2)

// New declares the capability.
func New() feature.Feature {
	k := &keeper{changed: make(chan struct{}, 1)}
	return feature.Feature{
		Name:    "images",
		Routes:  append(k.routes(), new(tracker).routes()...),
		Remains: remains,
		Server:  server.Extension{Open: k.open, Lead: k.lead},
	}
}

func remains(r store.Reader, namespace string) []feature.Remains {
	names := feature.NamesOf(images.All(r, namespace), func(i *pushed.Image) (string, bool) { return i.Name, true })
	return []feature.Remains{{What: "images", Cure: "caravan image remove -namespace " + namespace, Names: slices.Compact(names)}}
}

// ownerOf tells a namespace from a deleted one of the same name, as nodes do.
func ownerOf(r store.Reader, namespace string) string {
	if deleted := store.DeletedNamespaces.Get(r, namespace); deleted != nil {
		return fmt.Sprintf("%s.%d", namespace, deleted.ModifyIndex)
	}
	return namespace
}

// find returns the image that a name means, or nil.
func find(r store.Reader, namespace string, name pushed.Name) *pushed.Image {
	for img := range images.Prefixed(r, namespace, name.Repository+":") {
		if name.Means(img) {
			return img
		}
	}
	return nil
}

// uses has the jobs, by ID, whose kept versions name each image.
type uses map[pushed.Name]map[string]bool

func usesIn(r store.Reader, namespace string) uses {
	all, parsed := uses{}, map[string]pushed.Name{}
	for job := range store.JobVersions.All(r, namespace) {
		if store.Jobs.Get(r, namespace, job.ID) == nil { // purged, and kept only until its allocations are collected
			continue
		}
		for _, group := range job.TaskGroups {
			for _, task := range group.Tasks {
				text, _ := task.Config["image"].(string)
				name, known := parsed[text]
				if !known {
					name, _ = pushed.ParseName(text)
					parsed[text] = name
				}
				if all[name] == nil {
					all[name] = map[string]bool{}
				}
				all[name][job.ID] = true
			}
		}
	}
	return all
}

func (u uses) of(img *pushed.Image) []string {
	jobs := map[string]bool{}
	for name, ids := range u {
		if name.Means(img) {
			maps.Copy(jobs, ids)
		}
	}
	return slices.Sorted(maps.Keys(jobs))
}

// put gives a name its new content.
func put(tx *store.Txn, img pushed.Image) *pushed.Image {
	for _, old := range images.List(tx, img.Namespace, img.Name) {
		if old.ReplaceTime != 0 {
			continue
		}
		if old.Digest == img.Digest {
			return old
		}
		replaced := *old
		replaced.ReplaceTime = tx.Now().UnixNano()
		images.Put(tx, &replaced)
	}
	img.PushTime, img.ReplaceTime, img.Jobs, img.Indexes = tx.Now().UnixNano(), 0, nil, model.Indexes{}
	images.Put(tx, &img)
	return &img
}

// grace keeps what nothing needs, for a push or a submission that is under way.
const grace = time.Hour

// forgotten lists the images that have lost their name, and that no kept version of a job names by digest.
func forgotten(r store.Reader, now time.Time) (found []*pushed.Image) {
	byNamespace := map[string]uses{}
	for img := range images.All(r) {
		if img.ReplaceTime == 0 || now.Sub(time.Unix(0, img.ReplaceTime)) < grace {
			continue
		}
		if byNamespace[img.Namespace] == nil {
			byNamespace[img.Namespace] = usesIn(r, img.Namespace)
		}
		if len(byNamespace[img.Namespace].of(img)) == 0 {
			found = append(found, img)
		}
	}
	return found
}

// Any reports whether the cluster keeps an image.
func Any(r store.Reader) bool { return images.Len(r) > 0 }
