package packaging

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	fencedCode = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan   = regexp.MustCompile("`[^`\n]*`")
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
	// mention is how a message or a comment names a page.
	mention = regexp.MustCompile(`\bdocs/[a-z/-]+\.md(#[a-z-]+)?`)
)

// anchorsOf returns the names by which a page's headings can be linked, as GitHub makes them.
func anchorsOf(page string) (anchors []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(fencedCode.ReplaceAllString(page, ""), -1) {
		slug := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		anchors = append(anchors, strings.TrimSuffix(fmt.Sprintf("%s-%d", slug, seen[slug]), "-0"))
		seen[slug]++
	}
	return anchors
}

// targetsOf returns what a file links to, as paths from the top of the tree.
func targetsOf(name, text string) (targets []string) {
	if path.Ext(name) != ".md" {
		return mention.FindAllString(text, -1)
	}
	prose := codeSpan.ReplaceAllString(fencedCode.ReplaceAllString(text, ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "#"):
			targets = append(targets, name+target)
		case !strings.Contains(target, "://"):
			targets = append(targets, path.Join(path.Dir(name), target))
		}
	}
	return targets
}

func brokenLinks(t *testing.T, tree fs.FS) (broken []string) {
	anchors := map[string][]string{}
	exists := func(target string) bool {
		file, anchor, hasAnchor := strings.Cut(target, "#")
		if _, err := fs.Stat(tree, file); err != nil || !hasAnchor {
			return err == nil
		}
		if anchors[file] == nil {
			text, _ := fs.ReadFile(tree, file)
			anchors[file] = anchorsOf(string(text))
		}
		return slices.Contains(anchors[file], anchor)
	}
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "node_modules", "dist"}, entry.Name()):
			return fs.SkipDir
		case !slices.Contains([]string{".md", ".go", ".hcl", ".service"}, path.Ext(name)):
			return nil
		}
		text, err := fs.ReadFile(tree, name)
		for _, target := range targetsOf(name, string(text)) {
			if !exists(target) {
				broken = append(broken, name+" links to "+target)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return broken
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, broken := range brokenLinks(t, os.DirFS("..")) {
		t.Errorf("%s, which does not exist", broken)
	}
}

func TestLinksLeadSomewhereInThePackage(t *testing.T) {
	folder := t.TempDir()
	if out, err := exec.Command("./manual", folder).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, broken := range brokenLinks(t, os.DirFS(folder)) {
		t.Errorf("%s, which the package lacks; name a source file in backticks, with no link", broken)
	}
}

func TestAMissingPageOrHeadingIsFound(t *testing.T) {
	got := brokenLinks(t, fstest.MapFS{
		"a.md":   {Data: []byte("# A\n[1](#a) [2](b/c.md#the-key-its-use) [3](b/c.md#code) [4](gone.md) `[5](code.md)`")},
		"b/c.md": {Data: []byte("## The `key`, its use\n[1](../a.md) [2](../../out.md)\n```sh\n# code\n```\n")},
	})
	want := []string{"a.md links to b/c.md#code", "a.md links to gone.md", "b/c.md links to ../out.md"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
