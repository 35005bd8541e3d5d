//go:build linux

package artifact

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"

	"caravan/internal/model"
)

// source is an artifact's address, taken apart.
type source struct {
	git     bool
	bucket  string   // its kind, if it is in one
	url     *url.URL // without the options and the subfolder
	subdir  string
	options map[string]string
}

var scpLike = regexp.MustCompile(`^([\w.-]+)@([\w.-]+):(.*)$`)

// parseSource reads the forms of go-getter that Caravan fetches. Options may be in the query too.
func parseSource(text string, options map[string]string) (*source, error) {
	forced, rest, ok := strings.Cut(text, "::")
	if !ok || strings.ContainsAny(forced, "/[") {
		forced, rest = "", text
	}
	host, _, _ := strings.Cut(rest, "/")
	shorthand := host == "github.com" || host == "gitlab.com" || host == "bitbucket.org"
	if parts := scpLike.FindStringSubmatch(rest); parts != nil {
		forced, rest = "git", "ssh://"+parts[1]+"@"+parts[2]+"/"+strings.TrimPrefix(parts[3], "/")
	} else if shorthand {
		forced, rest = "git", "https://"+rest
	}
	bucket := model.BucketKind(text)
	if bucket != "" && !strings.Contains(rest, "://") {
		rest = "https://" + rest
	}
	address, err := url.Parse(rest)
	if err != nil {
		return nil, errors.New("the source is not a URL") // the parser's message would quote its password
	}
	s := &source{url: address, git: forced == "git" || address.Scheme == "git" || address.Scheme == "ssh", options: map[string]string{}}
	web := address.Scheme == "http" || address.Scheme == "https"
	known := forced == "" || forced == "git" || forced == "http" || forced == "https"
	s.bucket = bucket
	if address.Host == "" || bucket == "" && (!known || !web && address.Scheme != "git" && address.Scheme != "ssh") {
		return nil, fmt.Errorf("%s is not an HTTP, HTTPS, git, S3 or GCS source, which are those that Caravan fetches", s)
	}
	if before, after, found := strings.Cut(address.Path, "//"); found {
		address.Path, address.RawPath, s.subdir = before, "", after
	}
	if parts := strings.SplitN(address.Path, "/", 4); shorthand && len(parts) >= 3 {
		address.Path = "/" + parts[1] + "/" + strings.TrimSuffix(parts[2], ".git") + ".git"
		s.subdir = path.Join(strings.Join(parts[3:], ""), s.subdir)
	}
	s.takeOptions(options)
	return s, nil
}

// takeOptions leaves the rest of the query as it was written, since it may be signed.
func (s *source) takeOptions(options map[string]string) {
	ours := func(key string) bool {
		return key == "checksum" || key == "archive" || key == "filename" || s.bucket != "" || s.git && (key == "ref" || key == "depth" || key == "sshkey")
	}
	var kept []string
	for pair := range strings.FieldsFuncSeq(s.url.RawQuery, func(c rune) bool { return c == '&' }) {
		if key, value, _ := strings.Cut(pair, "="); ours(key) {
			s.options[key], _ = url.PathUnescape(value)
		} else {
			kept = append(kept, pair)
		}
	}
	for key, value := range options {
		if ours(key) {
			s.options[key] = value
		} else {
			kept = append(kept, url.Values{key: {value}}.Encode())
		}
	}
	s.url.RawQuery = strings.Join(kept, "&")
}

// String leaves out the login and the query, which may be secret.
func (s *source) String() string {
	return (&url.URL{Scheme: s.url.Scheme, Host: s.url.Host, Path: s.url.Path}).String()
}
