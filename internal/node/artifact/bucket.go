//go:build linux

package artifact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/cloud"
	"caravan/internal/base/suggest"
	"caravan/internal/model"
	"caravan/internal/node/driver"
)

// Google's storage speaks S3's protocol too, with a token or with keys.
const googleStorage = "https://storage.googleapis.com"

func googleEndpoint() string { return cmp.Or(os.Getenv("STORAGE_EMULATOR_HOST"), googleStorage) }

// locate finds the bucket and the key in an address.
func locate(kind string, address *url.URL) (bucket cloud.S3, key string) {
	place, host := strings.TrimPrefix(address.Path, "/"), address.Host
	amazon, isAmazon := strings.CutSuffix(host, ".amazonaws.com")
	isWeb := address.Scheme == "http" || address.Scheme == "https"
	if kind == model.BucketGCS {
		bucket.Endpoint, bucket.Region = googleEndpoint(), "auto"
		place = strings.TrimPrefix(place, "storage/v1/")
	}
	switch {
	case isAmazon: // [BUCKET.]s3[.-REGION]
		amazon = "." + amazon
		at := max(0, strings.LastIndex(amazon, ".s3"))
		bucket.Bucket, bucket.Region = strings.TrimPrefix(amazon[:at], "."), strings.TrimLeft(strings.TrimPrefix(amazon[at:], ".s3"), ".-")
	case !isWeb && address.Port() == "" && (kind == model.BucketGCS || !strings.Contains(host, ".")):
		bucket.Bucket = host
	case !isWeb:
		bucket.Endpoint = "https://" + host
	case kind == model.BucketS3 || !strings.HasSuffix(host, ".googleapis.com"):
		bucket.Endpoint = address.Scheme + "://" + host
	}
	if bucket.Bucket == "" {
		bucket.Bucket, place, _ = strings.Cut(place, "/")
	}
	return bucket, place
}

// fetchBucket takes the object of that key, or else all that are below it.
func fetchBucket(ctx context.Context, r Request, from *source, into *folder) error {
	limit := map[string]time.Duration{model.BucketS3: r.Limits.S3Timeout, model.BucketGCS: r.Limits.GCSTimeout}[from.bucket]
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("not done after %s, the node's artifact.%s_timeout", limit, from.bucket))
		defer cancel()
	}
	known := model.BucketOptions()
	for name := range from.options {
		if !slices.Contains(known, name) {
			return driver.Permanent(fmt.Errorf("a bucket has no option %q%s", name, suggest.Hint(name, known)))
		}
	}
	bucket, key := locate(from.bucket, from.url)
	bucket.Region, bucket.Transport = cmp.Or(from.options["region"], bucket.Region), r.transport()
	noLogin := logIn(ctx, r, from, &bucket)

	var err error
	isFolder := key == "" || strings.HasSuffix(key, "/")
	if !isFolder {
		err = fetchFile(ctx, r, from, into, func(address *url.URL) (body io.ReadCloser, err error) {
			other, otherKey := locate(from.bucket, address)
			switch {
			case address == from.url:
				body, err = getObject(ctx, &bucket, key, from.options["version"])
			case address.Host == from.url.Host && other.Bucket == bucket.Bucket:
				body, _, err = bucket.Get(ctx, otherKey, "")
			default:
				body, err = get(ctx, r, address, nil)
			}
			return body, err
		})
	}
	if isFolder && from.options["checksum"] != "" {
		return driver.Permanent(errors.New("a folder has no checksum: name one object, or remove the option"))
	}
	if isFolder || statusOf(err) == http.StatusNotFound && from.options["checksum"] == "" {
		err = fetchFolder(ctx, r, &bucket, key, into)
	}
	if status := statusOf(err); noLogin != nil && (status == http.StatusForbidden || status == http.StatusUnauthorized) {
		return fmt.Errorf("%w; it was tried with no login: %w", err, noLogin)
	}
	return cmp.Or(context.Cause(ctx), err)
}

// getObject takes an empty object with others below it for no object: some servers and tools mark a folder so.
func getObject(ctx context.Context, bucket *cloud.S3, key, version string) (io.ReadCloser, error) {
	body, size, err := bucket.Get(ctx, key, version)
	if err != nil || size > 0 || version != "" {
		return body, err
	}
	for _, err := range bucket.List(ctx, key+"/") {
		if err == nil {
			body.Close()
			return nil, &cloud.Error{Status: http.StatusNotFound}
		}
	}
	return body, nil
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*cloud.Error](err); ok {
		return refusal.Status
	}
	return 0
}

// logIn gives the bucket the job's keys, or else the node's. If it fails, a public bucket can still be read.
func logIn(ctx context.Context, r Request, from *source, bucket *cloud.S3) (err error) {
	given := from.options
	switch {
	case given["aws_access_key_id"] != "":
		bucket.Keys = cloud.AWSKeys{
			AccessKeyID: given["aws_access_key_id"], SecretAccessKey: given["aws_access_key_secret"], Token: given["aws_access_token"],
		}
	case r.Reach.NoLogins:
		err = errors.New("give the options aws_access_key_id and aws_access_key_secret, since the node's own login needs the capability host-access")
	case from.bucket == model.BucketS3:
		bucket.Keys, err = cloud.FindAWSKeys(ctx, given["aws_profile"])
	case bucket.Endpoint != googleEndpoint():
		err = errors.New("give the options aws_access_key_id and aws_access_key_secret, since the node's own login goes only to Google")
	default:
		var token string
		token, err = cloud.FindGoogleToken(ctx, "", cloud.GoogleStorageRead)
		if err == nil {
			bucket.Transport = bearer{token, bucket.Transport}
		}
	}
	return err
}

type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(request)
}

func fetchFolder(ctx context.Context, r Request, bucket *cloud.S3, key string, into *folder) error {
	prefix := strings.TrimPrefix(strings.TrimSuffix(key, "/")+"/", "/")
	into.single = r.Artifact.GetterMode == "file"
	into.maxFiles, into.maxBytes = r.Limits.DecompressionFileCountLimit, int64(r.Limits.DecompressionSizeLimit)
	for object, err := range bucket.List(ctx, prefix) {
		if err != nil {
			return err
		}
		if strings.HasSuffix(object.Key, "/") { // it only marks a folder
			continue
		}
		body, _, err := bucket.Get(ctx, object.Key, "")
		if err != nil {
			return err
		}
		err = into.add(entry{name: strings.TrimPrefix(object.Key, prefix), content: body})
		body.Close()
		if err != nil {
			return err
		}
	}
	if into.seen == 0 {
		return fmt.Errorf("the bucket %s has no object %q, and none below it", bucket.Bucket, key)
	}
	return nil
}
