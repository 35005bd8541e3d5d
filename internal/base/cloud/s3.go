package cloud

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// MaxObjectBytes is the most that S3 takes in one request.
	MaxObjectBytes = 5 << 30
	maxListing     = 16 << 20
)

// S3 is one bucket of Amazon S3, or of a service that speaks its protocol. It is for one goroutine.
// A refusal by the service is an *Error.
type S3 struct {
	Bucket string
	// Endpoint is a URL such as "https://minio.example.com:9000", below which the bucket is a path. It is empty for Amazon.
	Endpoint string
	// Region may be empty or wrong: the service names the right one.
	Region string
	// Keys sign the requests. Without any they are anonymous.
	Keys AWSKeys
	// Transport is http.DefaultTransport if nil. No redirect is followed.
	Transport http.RoundTripper
}

// Object is an entry of a listing.
type Object struct {
	Key  string
	Size int64
}

// Get returns an object's content, and its size or -1. Version is empty for the latest.
func (s *S3) Get(ctx context.Context, key, version string) (io.ReadCloser, int64, error) {
	query := url.Values{}
	if version != "" {
		query.Set("versionId", version)
	}
	// Go would otherwise unpack an object that was stored with a Content-Encoding.
	response, err := s.send(ctx, call{method: http.MethodGet, key: key, query: query, header: http.Header{"Accept-Encoding": {"identity"}}})
	if err != nil {
		return nil, 0, err
	}
	return response.Body, response.ContentLength, nil
}

// Put stores an object, whole or not at all. Header, which may be nil, takes such settings as server-side encryption.
func (s *S3) Put(ctx context.Context, key string, content *io.SectionReader, header http.Header) error {
	if content.Size() > MaxObjectBytes {
		return fmt.Errorf("%s has %d bytes, and S3 takes at most 5 GiB at once", key, content.Size())
	}
	return s.sendAndClose(ctx, call{method: http.MethodPut, key: key, header: header, content: content})
}

// Delete removes an object. One that is not there is no error.
func (s *S3) Delete(ctx context.Context, key string) error {
	return s.sendAndClose(ctx, call{method: http.MethodDelete, key: key})
}

// List yields the objects whose key has a prefix, a page at a time. An error ends it.
func (s *S3) List(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		for token := ""; ; {
			page, err := s.page(ctx, prefix, token)
			if err != nil {
				yield(Object{}, err)
				return
			}
			for _, object := range page.Contents {
				if !yield(object, nil) {
					return
				}
			}
			if !page.IsTruncated {
				return
			}
			token = page.NextContinuationToken
		}
	}
}

type listing struct {
	XMLName               xml.Name `xml:"ListBucketResult"`
	Contents              []Object
	IsTruncated           bool
	NextContinuationToken string
}

func (s *S3) page(ctx context.Context, prefix, token string) (page listing, err error) {
	query := url.Values{"list-type": {"2"}, "prefix": {prefix}}
	if token != "" {
		query.Set("continuation-token", token)
	}
	response, err := s.send(ctx, call{method: http.MethodGet, query: query})
	if err != nil {
		return page, err
	}
	defer response.Body.Close()
	if err := xml.NewDecoder(io.LimitReader(response.Body, maxListing)).Decode(&page); err != nil {
		return page, fmt.Errorf("read the listing of bucket %s (is the endpoint an S3 service?): %w", s.Bucket, err)
	}
	if page.IsTruncated && (page.NextContinuationToken == "" || page.NextContinuationToken == token) {
		return page, errors.New("the service cut its listing short, and named no next page")
	}
	return page, nil
}

type call struct {
	method, key string
	query       url.Values
	header      http.Header
	content     *io.SectionReader
}

func (s *S3) sendAndClose(ctx context.Context, c call) error {
	response, err := s.send(ctx, c)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// send returns a successful answer. It tries once more if the bucket turns out to be in another region.
func (s *S3) send(ctx context.Context, c call) (*http.Response, error) {
	for corrected := false; ; corrected = true {
		request, err := s.request(ctx, c)
		if err != nil {
			return nil, err
		}
		response, err := cmp.Or(s.Transport, http.DefaultTransport).RoundTrip(request)
		if err != nil {
			return nil, fmt.Errorf("reach the bucket at %s: %w", request.URL.Host, err)
		}
		if response.StatusCode/100 == 2 {
			return response, nil
		}
		refusal := AWSError(response)
		_ = response.Body.Close()
		actual := response.Header.Get("X-Amz-Bucket-Region")
		if corrected || actual == s.region() || !isRegionName(actual) {
			return nil, fmt.Errorf("s3://%s/%s: %w", s.Bucket, c.key, refusal)
		}
		s.Region = actual
	}
}

// isRegionName keeps what goes into a host name from leading elsewhere.
func isRegionName(text string) bool {
	return text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

func (s *S3) region() string { return cmp.Or(s.Region, AWSRegionOfEnvironment(), "us-east-1") }

func (s *S3) url(key string) (*url.URL, error) {
	if !isRegionName(strings.ToLower(s.region())) {
		return nil, fmt.Errorf("%q is not the name of a region", s.region())
	}
	endpoint := cmp.Or(s.Endpoint, AWSEndpoint("s3", s.region()))
	target, err := url.Parse(endpoint)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, fmt.Errorf("the S3 endpoint must be a URL such as https://s3.example.com, not %q", endpoint)
	}
	// Amazon's certificate covers one label before its own name, and so no bucket with a dot.
	if s.Endpoint == "" && awsEndpointOfEnvironment("s3") == "" && isRegionName(s.Bucket) {
		target.Host, target.Path = s.Bucket+"."+target.Host, "/"+key
		return target, nil
	}
	target.Path = strings.TrimSuffix(target.Path, "/") + "/" + s.Bucket
	if key != "" {
		target.Path += "/" + key
	}
	return target, nil
}

func (s *S3) request(ctx context.Context, c call) (*http.Request, error) {
	target, err := s.url(c.key)
	if err != nil {
		return nil, err
	}
	target.RawQuery = c.query.Encode()
	request, err := http.NewRequestWithContext(ctx, c.method, target.String(), nil)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, c.header)
	hash := HashOfNothing
	if c.content != nil && c.content.Size() > 0 {
		sum := sha256.New()
		if _, err := io.Copy(sum, io.NewSectionReader(c.content, 0, c.content.Size())); err != nil {
			return nil, err
		}
		hash = hex.EncodeToString(sum.Sum(nil))
		request.Body, request.ContentLength = io.NopCloser(io.NewSectionReader(c.content, 0, c.content.Size())), c.content.Size()
	}
	if s.Keys.AccessKeyID != "" {
		request.Header.Set("X-Amz-Content-Sha256", hash)
		s.Keys.Sign(request, "s3", s.region(), hash, time.Now())
	}
	return request, nil
}
