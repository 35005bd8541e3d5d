//go:build linux

package artifact

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/spec/config"
	"caravan/internal/testkit"
)

func TestEachWayToNameAnObjectOfABucket(t *testing.T) {
	for _, c := range []struct{ kind, address, want string }{
		{model.BucketS3, "s3://apps/a/b", "||apps|a/b"},
		{model.BucketS3, "https://s3.amazonaws.com/apps/a", "||apps|a"},
		{model.BucketS3, "https://s3-eu-west-1.amazonaws.com/apps/a", "|eu-west-1|apps|a"},
		{model.BucketS3, "https://my.apps.s3.eu-west-1.amazonaws.com/a", "|eu-west-1|my.apps|a"},
		{model.BucketS3, "http://store.example:9000/apps/a", "http://store.example:9000||apps|a"},
		{model.BucketS3, "s3://store.example/apps/a", "https://store.example||apps|a"},
		{model.BucketGCS, "http://store.example:9000/storage/v1/apps/a", "http://store.example:9000|auto|apps|a"},
		{model.BucketGCS, "gs://my.apps/a", googleStorage + "|auto|my.apps|a"},
		{model.BucketGCS, "https://www.googleapis.com/storage/v1/apps/a", googleStorage + "|auto|apps|a"},
	} {
		address, err := url.Parse(c.address)
		testkit.Must(t, err)
		bucket, key := locate(c.kind, address)
		if got := strings.Join([]string{bucket.Endpoint, bucket.Region, bucket.Bucket, key}, "|"); got != c.want {
			t.Errorf("%s: got %s, want %s", c.address, got, c.want)
		}
	}
}

func TestABucketHasItsTimeout(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	t.Setenv("STORAGE_EMULATOR_HOST", server.URL)
	limits := config.Artifact{S3Timeout: time.Millisecond, GCSTimeout: 2 * time.Millisecond}
	for source, want := range map[string]string{
		"s3::" + server.URL + "/b/k": "1ms, the node's artifact.s3_timeout", "gs://b/k": "2ms, the node's artifact.gcs_timeout",
	} {
		keys := map[string]string{"aws_access_key_id": "a", "aws_access_key_secret": "hunter22"}
		a := &model.TaskArtifact{GetterSource: source, GetterOptions: keys}
		err := Fetch(t.Context(), Request{Artifact: a, Root: t.TempDir(), Dest: "local", Limits: limits, Scratch: t.TempDir()})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}
