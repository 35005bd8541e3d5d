package cloud_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"caravan/internal/base/cloud"
	"caravan/internal/testkit"
	"caravan/internal/testkit/cloudtest"
)

// The keys, requests and signatures are the worked examples of Amazon's manual for S3.
func TestSignaturesAreAmazons(t *testing.T) {
	keys := cloud.AWSKeys{AccessKeyID: "AKIAIOSFODNN7" + "EXAMPLE", SecretAccessKey: "wJalrXUtnFEMI/K7MDENG/bPxRfiCY" + "EXAMPLEKEY"}
	for _, c := range []struct{ target, byteRange, want string }{
		{"/test.txt", "bytes=0-9", "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"},
		{"/?lifecycle", "", "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"},
		{"/?prefix=J&max-keys=2", "", "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"},
	} {
		r, err := http.NewRequest(http.MethodGet, "https://examplebucket.s3.amazonaws.com"+c.target, nil)
		testkit.Must(t, err)
		r.Header.Set("X-Amz-Content-Sha256", cloud.HashOfNothing)
		if c.byteRange != "" {
			r.Header.Set("Range", c.byteRange)
		}
		keys.Sign(r, "s3", "us-east-1", cloud.HashOfNothing, time.Date(2013, 5, 24, 0, 0, 0, 0, time.UTC))
		if got := r.Header.Get("Authorization"); !strings.HasSuffix(got, "Signature="+c.want) {
			t.Errorf("%s: got %s", c.target, got)
		}
	}
}

func TestKeysAreFoundInAmazonsOrder(t *testing.T) {
	cloudtest.OnMachine(t)
	expect := func(profile, want string) {
		t.Helper()
		keys, err := cloud.FindAWSKeys(t.Context(), profile)
		if err != nil || keys.AccessKeyID != want || keys.SecretAccessKey == "" {
			t.Fatalf("got %q, %v; want %q", keys.AccessKeyID, err, want)
		}
	}
	expect("", cloudtest.RoleKeys.AccessKeyID)

	task := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `{"AccessKeyId":"`+r.Header.Get("Authorization")+`","SecretAccessKey":"s","Token":"t"}`)
	}))
	defer task.Close()
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", task.URL)
	t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "TASK")
	expect("", "TASK")

	file := filepath.Join(t.TempDir(), "credentials")
	testkit.Must(t, os.WriteFile(file, []byte("\ufeff[default]\r\naws_access_key_id = FILE\r\naws_secret_access_key=a=\r\n"+
		"# a comment\r\n[other]\r\naws_access_key_id=OTHER\r\naws_secret_access_key=b"), 0o600))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	expect("", "FILE")

	t.Setenv("AWS_ACCESS_KEY_ID", "ENV")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	expect("", "ENV")
	expect("other", "OTHER")
	if _, err := cloud.FindAWSKeys(t.Context(), "missing"); err == nil || !strings.Contains(err.Error(), `no profile "missing"`) {
		t.Fatalf("got %v", err)
	}
}

func TestABucketIsFilledListedAndEmptied(t *testing.T) {
	cloudtest.OnMachine(t)
	bucket := cloudtest.NewBucket(t, "backups", cloudtest.RoleKeys)
	s3 := &cloud.S3{Bucket: "backups", Endpoint: bucket.URL, Keys: cloudtest.RoleKeys} // the region is learned
	keys := []string{"a/1", "a/2 +%&é?#", "a/3", "a/4", "a/5"}
	for _, key := range append(keys, "b/1") {
		testkit.Must(t, s3.Put(t.Context(), key, io.NewSectionReader(strings.NewReader(key), 0, int64(len(key))), nil))
	}
	var listed []string
	for object, err := range s3.List(t.Context(), "a/") {
		testkit.Must(t, err)
		listed = append(listed, object.Key)
	}
	if !slices.Equal(listed, keys) {
		t.Fatalf("listed %q", listed)
	}
	content, _, err := s3.Get(t.Context(), keys[1], "")
	testkit.Must(t, err)
	defer content.Close()
	if text, _ := io.ReadAll(content); string(text) != keys[1] {
		t.Fatalf("got %q", text)
	}
	testkit.Must(t, s3.Delete(t.Context(), keys[1]))
	_, _, err = s3.Get(t.Context(), keys[1], "")
	if refusal, ok := errors.AsType[*cloud.Error](err); !ok || refusal.Code != "NoSuchKey" {
		t.Fatalf("got %v", err)
	}
}

func TestGoogleTokensComeFromAFileOrTheMachine(t *testing.T) {
	cloudtest.OnMachine(t)
	token, err := cloud.FindGoogleToken(t.Context(), "", cloud.GoogleComputeRead)
	if err != nil || token != cloudtest.GoogleToken {
		t.Fatalf("got %q, %v", token, err)
	}

	login := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token":"for-`+r.FormValue("refresh_token")+`","expires_in":3599}`)
	}))
	defer login.Close()
	file := filepath.Join(t.TempDir(), "google.json")
	text := `{"type":"authorized_user","client_id":"c","client_secret":"s","refresh_token":"r","token_uri":"` + login.URL + `"}`
	testkit.Must(t, os.WriteFile(file, []byte(text), 0o600))
	token, err = cloud.FindGoogleToken(t.Context(), file, cloud.GoogleComputeRead)
	if err != nil || token != "for-r" {
		t.Fatalf("got %q, %v", token, err)
	}
}
