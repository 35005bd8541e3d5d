//go:build linux

package artifact

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"caravan/internal/base/version"
	"caravan/internal/node/driver"
)

func fetchHTTP(ctx context.Context, r Request, from *source, into *folder) error {
	if limit := r.Limits.HTTPReadTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("not done after %s, the node's artifact.http_read_timeout", limit))
		defer cancel()
	}
	return fetchFile(ctx, r, from, into, func(address *url.URL) (io.ReadCloser, error) {
		var headers map[string]string
		if address.Host == from.url.Host {
			headers = r.Artifact.GetterHeaders
		}
		return get(ctx, r, address, headers)
	})
}

// opener gives the content of an artifact, or of its list of checksums.
type opener func(*url.URL) (io.ReadCloser, error)

// fetchFile downloads one file, verifies it, and unpacks it if it is an archive.
func fetchFile(ctx context.Context, r Request, from *source, into *folder, open opener) error {
	name := path.Base("/" + from.url.Path)
	format, err := archiveFormat(name, from.options["archive"])
	if err != nil {
		return driver.Permanent(err)
	}
	check, err := parseChecksum(from, open)
	if err != nil {
		return err
	}
	body, err := open(from.url)
	if err != nil {
		return err
	}
	defer body.Close()
	file, err := into.temporary()
	if err != nil {
		return err
	}
	defer file.Close()
	most := cmp.Or(int64(r.Limits.HTTPMaxSize), 1<<62)
	size, err := io.Copy(io.MultiWriter(file, check.hash), io.LimitReader(body, most+1))
	switch {
	case err != nil:
		return cmp.Or(context.Cause(ctx), err)
	case size > most:
		return driver.Permanent(fmt.Errorf("it is larger than %d bytes, the node's artifact.http_max_size", most))
	case check.want != nil && !bytes.Equal(check.hash.Sum(nil), check.want):
		return fmt.Errorf("the checksums did not match: the job wants %x, and the download has %x", check.want, check.hash.Sum(nil))
	}
	into.single = r.Artifact.GetterMode == "file"
	if format != "" {
		into.maxFiles, into.maxBytes = r.Limits.DecompressionFileCountLimit, int64(r.Limits.DecompressionSizeLimit)
	}
	name = cmp.Or(from.options["filename"], strings.TrimSuffix(name, "."+format))
	if name == "/" {
		name = "index"
	}
	return unpack(ctx, io.NewSectionReader(file, 0, size), format, name, into)
}

func (r Request) transport() *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, DisableCompression: true, TLSHandshakeTimeout: 30 * time.Second,
		DialContext: r.Reach.dial, TLSClientConfig: &tls.Config{InsecureSkipVerify: r.Artifact.GetterInsecure},
	}
}

func get(ctx context.Context, r Request, address *url.URL, headers map[string]string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, driver.Permanent(errors.New("the source is not a URL"))
	}
	request.Header.Set("User-Agent", "caravan/"+version.Number)
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	client := &http.Client{
		Transport: r.transport(),
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) >= 10 {
				return errors.New("too many redirects")
			}
			for name := range headers {
				// The job's headers may hold a token, which is for its own host alone.
				if next.URL.Host != address.Host && !strings.EqualFold(name, "Accept") && !strings.EqualFold(name, "User-Agent") {
					next.Header.Del(name)
				}
			}
			return nil
		},
	}
	response, err := client.Do(request)
	if e, ok := errors.AsType[*url.Error](err); ok {
		return nil, e.Err // without the URL
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		response.Body.Close()
		return nil, fmt.Errorf("bad response code: %s", response.Status)
	}
	return response.Body, nil
}

type checksum struct {
	hash hash.Hash
	want []byte // nil if the job gives none
}

// parseChecksum reads "TYPE:HEX", "HEX", or "file:URL" of a list of sums.
func parseChecksum(from *source, open opener) (c checksum, err error) {
	text := from.options["checksum"]
	if text == "" {
		return checksum{hash: sha256.New()}, nil
	}
	kind, value, typed := strings.Cut(text, ":")
	if !typed {
		kind, value = "", text
	} else if kind == "file" {
		value, err = listedChecksum(from, value, open)
		if err != nil {
			return c, fmt.Errorf("the checksum file: %w", err)
		}
		kind = ""
	}
	c.want, err = hex.DecodeString(strings.TrimSpace(value))
	for name, h := range map[string]hash.Hash{"md5": md5.New(), "sha1": sha1.New(), "sha256": sha256.New(), "sha512": sha512.New()} {
		if err == nil && len(c.want) == h.Size() && (kind == "" || strings.EqualFold(kind, name)) {
			c.hash = h
			return c, nil
		}
	}
	return c, driver.Permanent(fmt.Errorf("the checksum %q is not md5, sha1, sha256 or sha512, then a "+
		"colon and the sum in hexadecimal", text))
}

func listedChecksum(from *source, listAt string, open opener) (string, error) {
	address, err := from.url.Parse(listAt)
	if err != nil {
		return "", errors.New("its address is not a URL")
	}
	body, err := open(address)
	if err != nil {
		return "", err
	}
	defer body.Close()
	list, err := io.ReadAll(io.LimitReader(body, 4<<20))
	name := path.Base(from.url.Path)
	for line := range strings.Lines(string(list)) {
		switch fields := strings.Fields(line); {
		case len(fields) == 1, len(fields) == 2 && path.Base(strings.TrimPrefix(fields[1], "*")) == name:
			return fields[0], nil
		case len(fields) == 4 && path.Base(strings.Trim(fields[1], "()")) == name: // as BSD writes it
			return fields[3], nil
		}
	}
	return "", cmp.Or(err, fmt.Errorf("it has no line for %s", name))
}
