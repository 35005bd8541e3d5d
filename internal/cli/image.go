package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/units"
	"caravan/internal/cli/imagefile"
	"caravan/internal/model/pushed"
)

func imageCommands() []*command {
	return []*command{{
		name: "image push", args: "FILE|NAME...", setup: imagePush,
		summary: "Put an image into the cluster, so that jobs need no registry",
		details: "FILE is what \"docker save\" writes, or an OCI layout; - is standard input. A NAME is taken from Docker or Podman here.\n" +
			"The image keeps its name, and serves one namespace. Only the layers that the cluster lacks are sent.",
		example: "image push app.tar\nimage push -name app:1.2 ./layout\nimage push app:1.2",
	}, {
		name: "image list", setup: imageList, summary: "List the images that were pushed", example: "image list",
	}, {
		name: "image remove", args: "NAME...", setup: imageRemove,
		summary: "Remove an image that no kept version of a job names",
		example: "image remove app:1.1",
	}}
}

// localImage is an image on this machine, under the name that it is to have in the cluster.
type localImage struct {
	pushed.Image
	file *imagefile.File
}

// openImages reads a file, a folder, or what an engine has under a name.
func (c *call) openImages(source string) (*imagefile.File, error) {
	if source == "-" {
		return imagefile.Read("stdin", c.Stdin)
	}
	_, missing := os.Stat(source)
	_, badName := pushed.ParseName(source)
	isPath := strings.HasPrefix(source, ".") || strings.Contains(source, ".tar") || strings.HasSuffix(source, ".tgz")
	if missing == nil || badName != nil || isPath {
		return imagefile.Open(source)
	}
	if engine := c.engineWith(source); engine != "" {
		return c.saveFrom(engine, source)
	}
	return nil, fmt.Errorf("%s is neither a file, nor an image that docker or podman has on this machine", source)
}

func (c *call) external(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.ctx, name, args...)
	cmd.Env, cmd.WaitDelay = c.Environ, time.Second
	return cmd
}

// engineWith returns the program that has an image on this machine, or "".
func (c *call) engineWith(image string) string {
	for _, engine := range imagefile.Engines() {
		if c.external(engine, "image", "inspect", "--", image).Run() == nil {
			return engine
		}
	}
	return ""
}

func (c *call) saveFrom(engine, image string) (*imagefile.File, error) {
	cmd := c.external(engine, "save", "--", image)
	if engine == "buildah" {
		cmd = c.external(engine, "push", "--quiet", "--", image, "docker-archive:/dev/stdout:"+image)
	}
	var said bytes.Buffer
	cmd.Stderr = &said
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	file, err := imagefile.Read(image, io.MultiReader(out))
	_ = out.Close()
	if failure := cmd.Wait(); failure != nil && err != nil && said.Len() > 0 {
		return nil, fmt.Errorf("%s could not save %s: %.1000s", engine, image, strings.TrimSpace(said.String()))
	}
	return file, err
}

// named returns a file's images, each under its own name, or the only one under that name.
func named(source string, file *imagefile.File, name string) (images []localImage, err error) {
	for _, img := range file.Images {
		local := localImage{*img, file}
		if name != "" && img.Digest != file.Images[0].Digest {
			return nil, fmt.Errorf("%s holds several images, so one name will not do", source)
		} else if name != "" {
			local.Name = name
		} else if img.Name == "" {
			return nil, fmt.Errorf(`%s gives its image no name; save it by name, or push it with "image push -name NAME:TAG"`, source)
		}
		parsed, err := pushed.ParseName(local.Name)
		if err != nil {
			return nil, err
		}
		local.Name = parsed.Tagged()
		if !slices.ContainsFunc(images, func(other localImage) bool { return other.Name == local.Name }) {
			images = append(images, local)
		}
	}
	return images, nil
}

// pushImage sends what the cluster lacks, and says so. A new leader may lack what the old one had just taken, and gets it again.
func (c *call) pushImage(img localImage) (summary string, err error) {
	for try := 1; ; try++ {
		summary, err = c.pushOnce(img)
		if status := statusOf(err); try == 3 || status != http.StatusConflict && status != http.StatusInternalServerError {
			return summary, err
		}
		c.sleep(time.Second)
	}
}

func (c *call) pushOnce(img localImage) (summary string, err error) {
	missing, err := put[[]string](c, route("image/missing"), img.Blobs())
	if err != nil {
		return "", err
	}
	var sent counter
	for _, digest := range missing {
		packed, packer := io.Pipe()
		done := make(chan error, 1)
		go func() {
			err := img.file.Pack(digest, io.MultiWriter(packer, &sent))
			packer.CloseWithError(err)
			done <- err
		}()
		err := c.send(route("image/blob/%s", digest), packed)
		_ = packed.Close()
		if unread := <-done; unread != nil && !errors.Is(unread, io.ErrClosedPipe) {
			return "", fmt.Errorf("read %s: %w", img.Name, unread)
		}
		if err != nil {
			return "", fmt.Errorf("send %s: %w", img.Name, err)
		}
	}
	layers, news := 0, 0
	for _, v := range img.Variants {
		layers += len(v.Layers)
		news += len(slices.DeleteFunc(slices.Clone(v.Layers), func(digest string) bool { return !slices.Contains(missing, digest) }))
	}
	stored, err := put[pushed.Image](c, route("image"), img.Image)
	return fmt.Sprintf("Pushed %s (%s) to namespace %q: sent %d of %s, %s",
		stored.Name, shortDigest(stored.Digest), stored.Namespace, news, plural(layers, "layer"), units.FormatBytes(uint64(sent))), err
}

type counter int64

func (n *counter) Write(data []byte) (int, error) {
	*n += counter(len(data))
	return len(data), nil
}

func shortDigest(digest string) string {
	return fmt.Sprintf("%.12s", strings.TrimPrefix(digest, "sha256:"))
}

func imagePush(c *call) func() error {
	name := c.textFlag("name", "<name:tag> Give the image this name, in place of its own")
	push := func(source string) error {
		file, err := c.openImages(source)
		if err != nil {
			return err
		}
		defer file.Close()
		images, err := named(source, file, *name)
		for _, img := range images {
			summary, err := c.pushImage(img)
			if err != nil {
				return err
			}
			c.printf("%s", summary)
		}
		return err
	}
	return func() error {
		if *name != "" && len(c.args) > 1 {
			return errors.New("-name is for one image")
		}
		for _, source := range c.args {
			if err := push(source); err != nil {
				return err
			}
		}
		return nil
	}
}

func imageList(c *call) func() error {
	c.formatFlags()
	p := c.pageFlags()
	return func() error {
		images, err := getPage[*pushed.Image](c, route("images"), p)
		return showList(c, images, err, "No images found", "Name|Namespace|Digest|Size|Pushed|Jobs", func(i *pushed.Image) row {
			name, digest := i.Name, shortDigest(i.Digest)
			if i.ReplaceTime != 0 {
				name += " (replaced)"
			}
			if c.verbose {
				digest = i.Digest
			}
			return row{name, i.Namespace, digest, units.FormatBytes(uint64(i.Size)), c.age(i.PushTime), i.Jobs}
		})
	}
}

func imageRemove(c *call) func() error {
	return func() error {
		var errs []error
		for _, name := range c.args {
			errs = append(errs, c.done(c.delete(withQuery(route("image"), "name", name)), "Removed %s", name))
		}
		return errors.Join(errs...)
	}
}
