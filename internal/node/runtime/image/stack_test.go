//go:build linux

package image

import (
	"archive/tar"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/opencontainers/go-digest"

	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
)

// tree describes each path of a root: "dir MODE UID", "file MODE UID CONTENT" or "link TARGET".
type tree map[string]string

func (r *rig) tree(name string) tree {
	r.t.Helper()
	img, err := r.get(name)
	testkit.Must(r.t, err)
	found := tree{}
	testkit.Must(r.t, r.store.View(img, func(root string) error {
		return filepath.Walk(root, func(at string, info fs.FileInfo, err error) error {
			if err != nil || at == root {
				return err
			}
			stat, name := info.Sys().(*syscall.Stat_t), strings.TrimPrefix(at, root)
			if target, err := os.Readlink(at); err == nil {
				found[name] = "link " + target
			} else if info.IsDir() {
				found[name] = fmt.Sprintf("dir %o %d", stat.Mode&0o7777, stat.Uid)
			} else {
				content, _ := os.ReadFile(at)
				found[name] = fmt.Sprintf("file %o %d %s", stat.Mode&0o7777, stat.Uid, content)
			}
			return nil
		})
	}))
	return found
}

func (t tree) String() (text string) {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		text += name + ": " + t[name] + "\n"
	}
	return text
}

func (t tree) removeBelow(name string) {
	maps.DeleteFunc(t, func(other, _ string) bool { return strings.HasPrefix(other, strings.TrimSuffix(name, "/")+"/") })
}

// apply is the plain reference: the layer's whiteouts, and then its files in order. No parent is a link.
func (t tree) apply(layer []registry.File) {
	for _, f := range layer {
		dir, base := path.Split("/" + f.Name)
		if base == ".wh..wh..opq" {
			t.removeBelow(dir)
		} else if hidden, ok := strings.CutPrefix(base, ".wh."); ok {
			t.removeBelow(dir + hidden)
			delete(t, dir+hidden)
		}
	}
	for _, f := range layer {
		name := path.Clean("/" + f.Name)
		if strings.HasPrefix(path.Base(name), ".wh.") {
			continue
		}
		for above := path.Dir(name); above != "/"; above = path.Dir(above) {
			if !strings.HasPrefix(t[above], "dir") {
				t[above] = "dir 755 0"
			}
		}
		switch f.Typeflag {
		case tar.TypeDir:
			t[name] = fmt.Sprintf("dir %o %d", f.Mode, f.Uid)
			continue
		case tar.TypeSymlink:
			t[name] = "link " + f.Linkname
		case tar.TypeLink:
			t[name] = t[f.Linkname]
		default:
			t[name] = fmt.Sprintf("file %o %d %s", f.Mode, f.Uid, f.Content)
		}
		t.removeBelow(name)
	}
}

// randomLayer makes entries among so few names that they meet each other and those below.
func randomLayer(random *rand.Rand, below tree) (layer []registry.File) {
	var leaves []string
	for range 1 + random.IntN(8) {
		dir := ""
		for range random.IntN(3) {
			dir += string(rune('a'+random.IntN(3))) + "/"
		}
		base, uid := string(rune('a'+random.IntN(3))), random.IntN(3)
		var f registry.File
		switch random.IntN(9) {
		case 0:
			f = registry.Text(dir+".wh."+base, "")
		case 1:
			f = registry.Text(dir+base+"/.wh..wh..opq", "")
			if random.IntN(4) == 0 {
				f.Name = dir + ".wh..wh..opq"
			}
		case 2, 3, 4:
			f = registry.Folder(dir+base, uid, []int64{0o1777, 0o700, 0o750}[random.IntN(3)])
		case 5:
			f = registry.Link(dir+"link", fmt.Sprint("/nowhere/", uid))
		default:
			f = registry.Text(dir+base, fmt.Sprint(random.Uint32()))
			f.Uid, f.Mode = uid, []int64{0o644, 0o4755}[random.IntN(2)]
		}
		// Within one layer, nothing lies below a file.
		name := path.Clean(f.Name)
		belowAFile := slices.ContainsFunc(leaves, func(leaf string) bool { return strings.HasPrefix(name, leaf+"/") })
		aboveAnEntry := slices.ContainsFunc(layer, func(other registry.File) bool { return strings.HasPrefix(other.Name, name+"/") })
		if belowAFile || aboveAnEntry && f.Typeflag != tar.TypeDir {
			continue
		}
		if f.Typeflag != tar.TypeDir {
			leaves = append(leaves, name)
		}
		layer = append(layer, f)
	}
	after := maps.Clone(below)
	after.apply(layer)
	for _, name := range slices.Sorted(maps.Keys(after)) {
		twin := registry.File{Header: tar.Header{Name: "twin", Typeflag: tar.TypeLink, Linkname: name}}
		_, err := fmt.Sscanf(after[name], "file %o %d", &twin.Mode, &twin.Uid)
		if err == nil && name != "/twin" && random.IntN(4) == 0 {
			return append(layer, twin)
		}
	}
	return layer
}

func TestRandomStacksGiveWhatAPlainUnpackingDoes(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	for seed := range uint64(60) {
		random, want := rand.New(rand.NewPCG(seed, 0)), tree{}
		var img registry.Image
		var layers [][]registry.File
		var listing string
		for range 2 + random.IntN(4) {
			layer := randomLayer(random, want)
			if len(layers) > 1 && random.IntN(5) == 0 && layers[0][len(layers[0])-1].Typeflag != tar.TypeLink {
				layer = layers[0]
			}
			want.apply(layer)
			layers, img.Layers = append(layers, layer), append(img.Layers, registry.Tar(t, layer...))
			for _, f := range layer {
				listing += f.Name + " "
			}
			listing += "\n"
		}
		if got := r.tree(r.Push(fmt.Sprint("app:", seed), img)); !maps.Equal(got, want) {
			t.Fatalf("seed %d: the layers\n%sgive\n%swant\n%s", seed, listing, got, want)
		}
	}
}

func TestALayerIsAppliedToThoseBelowIt(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	type files = []registry.File
	steering := registry.Folder("d", 0, 0o755)
	steering.PAXRecords = map[string]string{"SCHILY.xattr.trusted.overlay.opaque": "y"}
	linked := files{registry.Text("usr/old", "1"), registry.Link("lib", "/usr")}
	for i, c := range []struct {
		rule         string
		lower, upper files
		want         string
	}{
		{
			"a parent with no entry stays", files{registry.Folder("tmp", 0, 0o1777)}, files{registry.Text("tmp/x", "1")},
			"/tmp: dir 1777 0|/tmp/x: file 755 0 1|",
		},
		{
			"so does another image's", files{registry.Folder("tmp", 5, 0o700)}, files{registry.Text("tmp/x", "1")},
			"/tmp: dir 700 5|/tmp/x: file 755 0 1|",
		},
		{
			"a linked parent is followed", linked, files{registry.Text("lib/new", "2"), registry.Text("lib/.wh.old", "")},
			"/lib: link /usr|/usr: dir 755 0|/usr/new: file 755 0 2|",
		},
		{
			"a folder replaces a link", linked, files{registry.Folder("lib", 0, 0o755), registry.Text("lib/.wh..wh..opq", "")},
			"/lib: dir 755 0|/usr: dir 755 0|/usr/old: file 755 0 1|",
		},
		{"an overlay's attributes are dropped", files{registry.Text("d/x", "1")}, files{steering}, "/d: dir 755 0|/d/x: file 755 0 1|"},
		{
			"AUFS's notes are dropped", files{registry.Text("./x", "1")},
			files{registry.Text(".wh..wh.aufs", ""), registry.Folder(".wh..wh.plnk", 0, 0o700)}, "/x: file 755 0 1|",
		},
	} {
		name := r.Push(fmt.Sprint("app:", i), registry.Image{Layers: [][]byte{registry.Tar(t, c.lower...), registry.Tar(t, c.upper...)}})
		equal(t, c.rule, strings.ReplaceAll(r.tree(name).String(), "\n", "|"), c.want)
	}
	_ = r.refuses(r.Push("bad:1", registry.Image{Layers: [][]byte{registry.Tar(t, registry.Text("a/.wh...", ""))}}), asIs, "names no file")
}

// onLayer has a registry answer each request for a layer with a function.
func onLayer(r *registry.Registry, answer func(http.ResponseWriter, *http.Request)) {
	r.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		recorded := httptest.NewRecorder()
		r.Serve(recorded, request)
		isLayer := strings.Contains(recorded.Header().Get("Content-Type"), "layer")
		if isLayer {
			answer(w, request)
		}
		return isLayer
	})
}

func TestToNameAPrivateLayerIsNotToHaveIt(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	img := r.of("base", "secret")
	private := r.Push("private:1", img)
	r.Protect("private", "me", "sesame")
	owner := func(q *Request) {
		q.Namespace, q.Logins = "owner", Logins{Task: Login{Username: "me", Password: "sesame"}, TaskHost: r.Host}
	}
	equal(t, "for its owner", r.files(private, owner), "base secret")
	testkit.Must(t, r.store.Sync())
	other := registry.Start(t)
	claim := other.Push("claim:1", img)
	onLayer(other, http.NotFound)
	_ = r.refuses(claim, asIs, "404")
	r.open(r.store.options)
	_ = r.refuses(claim, asIs, "404")
	_ = r.refuses(claim, owner, "404") // else it would be cached as public
	fetched := r.Requests("/blobs/")
	equal(t, "under another tag", r.files(r.Push("private:2", img), owner), "base secret")
	equal(t, "blobs fetched for that", r.Requests("/blobs/")-fetched, 1)

	other.Intercept(nil)
	equal(t, "for one who has the content", r.files(claim), "base secret")
	equal(t, "layers stored", r.layers(), 2)
	if hash := digest.FromBytes(img.Layers[0]).Encoded(); !r.store.hasLayer(hash) {
		t.Error("the lowest layer is not where format 1 has it")
	}
}

func TestAStalledRegistryHoldsUpNoOther(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	img := r.of("1", "2", "3", "4", "5", "6", "7")
	stalled := registry.Start(t)
	asked := make(chan struct{}, len(img.Layers))
	onLayer(stalled, func(w http.ResponseWriter, request *http.Request) {
		_, _ = w.Write([]byte{0x1f})
		w.(http.Flusher).Flush()
		asked <- struct{}{}
		<-request.Context().Done()
	})
	var waiting sync.WaitGroup
	t.Cleanup(waiting.Wait)
	name := stalled.Push("app:1", img)
	waiting.Go(func() { _, _ = r.get(name) })
	for range layersAtOnce {
		<-asked
	}
	equal(t, "from the healthy one", r.files(r.Push("app:1", img)), "1 2 3 4 5 6 7")
}

func TestARegistryMayRedirectToAnother(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	r.Push("team/app:1", r.of("app"))
	r.Push("team/private:1", r.of("private"))
	r.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		_, _, withLogin := request.BasicAuth()
		equal(t, "another registry's login is shown", withLogin, false)
		switch {
		case request.URL.Path == "/token":
			fmt.Fprintf(w, `{"token":%q}`, request.FormValue("scope"))
		case request.Header.Get("Authorization") != "Bearer repository:team/app:pull" || strings.Contains(request.URL.Path, "private"):
			w.Header().Set("Www-Authenticate", `Bearer realm="http://`+r.Host+`/token",scope="repository:team/app:pull"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			return false
		}
		return true
	})
	front := registry.Start(t)
	front.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		http.Redirect(w, request, "http://"+r.Host+"/v2/team"+strings.TrimPrefix(request.URL.Path, "/v2"), http.StatusTemporaryRedirect)
		return true
	})
	login := func(q *Request) {
		q.Logins = Logins{Task: Login{Username: "me", Password: "sesame"}, TaskHost: front.Host}
	}
	equal(t, "files", r.files(front.Host+"/app:1", login), "app")
	_ = r.refuses(front.Host+"/private:1", login, "401", "name the image at "+r.Host)
}

func TestAnImageRunsWhateverArchitectureItsConfigurationNames(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	foreign, mislabelled := r.of("foreign"), r.of("ours")
	foreign.Arch, mislabelled.Arch, mislabelled.ListedArch = "s390x", "s390x", runtime.GOARCH
	var told string
	tell := func(q *Request) { q.Tell = func(message string) { told += message } }
	equal(t, "by its index", r.files(r.Push("listed:1", foreign, mislabelled), tell), "ours")
	equal(t, "a warning against the index", strings.Contains(told, "s390x"), false)
	equal(t, "with no index", r.files(r.Push("alone:1", foreign), tell), "foreign")
	equal(t, "a warning", strings.Contains(told, "built for linux/s390x"), true)
}
