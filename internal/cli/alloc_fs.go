package cli

import (
	"cmp"
	"encoding/json"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/units"
)

func allocFileCommands() []*command {
	return []*command{{
		name: "alloc fs", aliases: []string{"fs"}, args: "ALLOC [PATH]", setup: allocFS,
		summary: "List a folder of an allocation, or print a file",
		example: "alloc fs 5a417c22 nginx/local/nginx.conf",
	}}
}

func allocFS(c *call) func() error {
	c.verboseFlag()
	choice, w := c.allocChoiceFlags(), c.windowFlags()
	exact, statOnly := c.boolFlag("H", "Give sizes in bytes"), c.boolFlag("stat", "Describe the file in place of printing it")
	describe := func(f *api.AllocFileInfo) row {
		r := row{f.FileMode, units.FormatBytes(uint64(f.Size)), stamp(f.ModTime), f.Name}
		if *exact {
			r[1] = f.Size
		}
		if f.IsDir {
			r[3] = f.Name + "/"
		}
		return r
	}
	return func() error {
		alloc, err := c.chosenAlloc(choice, "")
		if err != nil {
			return err
		}
		at := func(verb string, pairs ...any) string {
			return withQuery(route("client/fs/%s/%s", verb, alloc.ID), append(pairs, "path", cmp.Or(c.arg(1), "/"))...)
		}
		file, err := get[*api.AllocFileInfo](c, at("stat"))
		switch {
		case err != nil:
			return err
		case *statOnly:
			r := describe(file)
			c.table("Mode|Size|Modified Time|Content Type|Name", []row{{r[0], r[1], r[2], file.ContentType, r[3]}})
			return nil
		case file.IsDir:
			files, err := get[[]*api.AllocFileInfo](c, at("ls"))
			return c.show(files, err, func() { c.table("Mode|Size|Modified Time|Name", rowsOf(files, describe)) })
		}
		path := at("cat")
		origin, offset, lines := w.start()
		offset = min(offset, file.Size)
		if w.follow {
			path = at("stream", "origin", origin, "offset", offset, "follow", true)
		} else if origin == "end" && offset > 0 {
			path = at("readat", "offset", file.Size-offset, "limit", offset)
		}
		body, err := c.client.Raw().Response(path, c.query())
		if err != nil {
			return err
		}
		defer body.Close()
		if w.follow {
			return copyLast(c.Stdout, &frameReader{frames: json.NewDecoder(body)}, lines)
		}
		return copyLast(c.Stdout, body, lines)
	}
}

// frameReader reads the data of a stream of JSON frames.
type frameReader struct {
	frames *json.Decoder
	left   []byte
}

func (r *frameReader) Read(into []byte) (int, error) {
	for len(r.left) == 0 {
		var frame api.StreamFrame
		if err := r.frames.Decode(&frame); err != nil {
			return 0, err
		}
		r.left = frame.Data
	}
	n := copy(into, r.left)
	r.left = r.left[n:]
	return n, nil
}
