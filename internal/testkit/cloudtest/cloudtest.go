// Package cloudtest has mocks of cloud services, on loopback.
package cloudtest

import (
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"caravan/internal/base/cloud"
)

// RoleKeys are those of the machine's role, and GoogleToken is the token of its service account.
var RoleKeys = cloud.AWSKeys{AccessKeyID: "ASIAROLE", SecretAccessKey: "role/secret", Token: "role-session"}

// What the mock machine is.
const (
	GoogleToken = "ya29.machine"
	AzureToken  = "eyJ.machine"
	Region      = "eu-west-3"
	Project     = "machine-project"
)

// Machine serves the metadata of AWS, Google and Azure. It returns the variables that lead there, and to no other credentials.
func Machine(t testing.TB) (env map[string]string) {
	mux := http.NewServeMux()
	serve := func(pattern, header, value, answer string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get(header) != value {
				http.Error(w, "the header "+header+" is missing", http.StatusUnauthorized)
				return
			}
			_, _ = io.WriteString(w, answer)
		})
	}
	const session, meta = "X-aws-ec2-metadata-token", "GET /latest/meta-data/"
	serve("PUT /latest/api/token", session+"-ttl-seconds", "60", "session")
	serve(meta+"placement/region", session, "session", Region)
	serve(meta+"iam/security-credentials/{$}", session, "session", "servers")
	serve(meta+"iam/security-credentials/servers", session, "session", fmt.Sprintf(
		`{"Code":"Success","Type":"AWS-HMAC","AccessKeyId":%q,"SecretAccessKey":%q,"Token":%q,"Expiration":"2099-05-17T15:09:54Z"}`,
		RoleKeys.AccessKeyID, RoleKeys.SecretAccessKey, RoleKeys.Token))
	serve("GET /computeMetadata/v1/project/project-id", "Metadata-Flavor", "Google", Project)
	serve("GET /computeMetadata/v1/instance/service-accounts/default/token", "Metadata-Flavor", "Google",
		`{"access_token":"`+GoogleToken+`","expires_in":3599,"token_type":"Bearer"}`)
	serve("GET /metadata/identity/oauth2/token", "Metadata", "true", `{"access_token":"`+AzureToken+`","expires_in":"3599"}`)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	env = map[string]string{
		"HOME": t.TempDir(), "AWS_EC2_METADATA_SERVICE_ENDPOINT": server.URL, "GCE_METADATA_HOST": server.Listener.Addr().String(),
		"AZURE_POD_IDENTITY_AUTHORITY_HOST": server.URL,
	}
	for name := range strings.FieldsSeq(`AWS_ACCESS_KEY_ID AWS_PROFILE AWS_SHARED_CREDENTIALS_FILE AWS_REGION AWS_DEFAULT_REGION
		AWS_CONTAINER_CREDENTIALS_RELATIVE_URI AWS_CONTAINER_CREDENTIALS_FULL_URI AWS_EC2_METADATA_DISABLED AWS_ENDPOINT_URL
		AWS_ENDPOINT_URL_S3 GOOGLE_APPLICATION_CREDENTIALS ARM_CLIENT_ID ARM_CLIENT_SECRET AZURE_CLIENT_ID AZURE_CLIENT_SECRET`) {
		env[name] = ""
	}
	return env
}

// OnMachine makes the test's own process run on a Machine.
func OnMachine(t testing.TB) {
	for name, value := range Machine(t) {
		t.Setenv(name, value)
	}
}

// SignedBy reports whether a request, as it arrived, has the signature of the keys.
func SignedBy(r *http.Request, keys cloud.AWSKeys, service, region, payloadHash string) bool {
	_, rest, _ := strings.Cut(r.Header.Get("Authorization"), "SignedHeaders=")
	names, _, _ := strings.Cut(rest, ",")
	again := &http.Request{Method: r.Method, Host: r.Host, URL: new(*r.URL), Header: http.Header{}}
	for name := range strings.SplitSeq(names, ";") {
		if name != "host" {
			again.Header.Set(name, r.Header.Get(name))
		}
	}
	at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date")) // a wrong one gives another signature
	keys.Sign(again, service, region, payloadHash, at)
	return again.Header.Get("Authorization") == r.Header.Get("Authorization")
}

// Bucket is a mock of one S3 bucket in Region. It lists two objects a page.
type Bucket struct {
	URL string

	name    string
	keys    cloud.AWSKeys
	mu      sync.Mutex
	objects map[string][]byte
}

// NewBucket serves a bucket to those who have the keys.
func NewBucket(t testing.TB, name string, keys cloud.AWSKeys) *Bucket {
	b := &Bucket{name: name, keys: keys, objects: map[string][]byte{}}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	b.URL = server.URL
	return b
}

// Objects returns what the bucket holds.
func (b *Bucket) Objects() map[string][]byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.objects)
}

func (b *Bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short one has another signature
	b.mu.Lock()
	defer b.mu.Unlock()
	refuse := func(status int, code string) {
		w.Header().Set("X-Amz-Bucket-Region", Region)
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, "%s<Error><Code>%s</Code><Message>the mock refuses</Message></Error>", xml.Header, code)
	}
	name, key, _ := strings.Cut(r.URL.Path[1:], "/")
	content, exists := b.objects[key]
	switch {
	case !SignedBy(r, b.keys, "s3", Region, fmt.Sprintf("%x", sha256.Sum256(body))):
		refuse(http.StatusForbidden, "SignatureDoesNotMatch")
	case name != b.name:
		refuse(http.StatusNotFound, "NoSuchBucket")
	case r.Method == http.MethodPut:
		b.objects[key] = body
	case r.Method == http.MethodDelete:
		delete(b.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case key == "":
		b.list(w, r.URL.Query().Get("prefix"), r.URL.Query().Get("continuation-token"))
	case !exists:
		refuse(http.StatusNotFound, "NoSuchKey")
	default:
		_, _ = w.Write(content)
	}
}

func (b *Bucket) list(w io.Writer, prefix, after string) {
	page := struct {
		XMLName               xml.Name `xml:"http://s3.amazonaws.com/doc/2006-03-01/ ListBucketResult"`
		IsTruncated           bool
		NextContinuationToken string
		Contents              []cloud.Object
	}{}
	for _, key := range slices.Sorted(maps.Keys(b.objects)) {
		if !strings.HasPrefix(key, prefix) || key <= after {
			continue
		}
		page.IsTruncated = len(page.Contents) == 2
		if page.IsTruncated {
			break
		}
		page.Contents, page.NextContinuationToken = append(page.Contents, cloud.Object{Key: key, Size: int64(len(b.objects[key]))}), key
	}
	_ = xml.NewEncoder(w).Encode(page)
}
