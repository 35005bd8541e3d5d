package cloud

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// HashOfNothing is the payload hash of a request with no body.
const HashOfNothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

// Sign adds AWS's Signature Version 4 to a request, over all its headers. PayloadHash is the body's SHA-256 in hex.
// It spells the URL as it signed it, so that no server reads it another way.
func (k AWSKeys) Sign(r *http.Request, service, region, payloadHash string, now time.Time) {
	stamp := now.UTC().Format("20060102T150405Z")
	r.Header.Set("X-Amz-Date", stamp)
	if k.Token != "" {
		r.Header.Set("X-Amz-Security-Token", k.Token)
	}
	r.URL.RawPath = strings.ReplaceAll(awsEscape(cmp.Or(r.URL.Path, "/")), "%2F", "/")
	r.URL.RawQuery = strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20")

	headers := map[string]string{"host": cmp.Or(r.Host, r.URL.Host)}
	for name, values := range r.Header {
		headers[strings.ToLower(name)] = strings.Join(strings.Fields(strings.Join(values, ",")), " ")
	}
	names := slices.Sorted(maps.Keys(headers))
	lines := []string{r.Method, r.URL.RawPath, r.URL.RawQuery}
	for _, name := range names {
		lines = append(lines, name+":"+headers[name])
	}
	signed := strings.Join(names, ";")
	canonical := sha256.Sum256([]byte(strings.Join(append(lines, "", signed, payloadHash), "\n")))

	scope := []string{stamp[:8], region, service, "aws4_request"}
	key := []byte("AWS4" + k.SecretAccessKey)
	for _, part := range scope {
		key = mac(key, part)
	}
	const algorithm = "AWS4-HMAC-SHA256"
	signature := mac(key, strings.Join([]string{algorithm, stamp, strings.Join(scope, "/"), hex.EncodeToString(canonical[:])}, "\n"))
	r.Header.Set("Authorization", fmt.Sprintf("%s Credential=%s/%s, SignedHeaders=%s, Signature=%x",
		algorithm, k.AccessKeyID, strings.Join(scope, "/"), signed, signature))
}

func awsEscape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func mac(key []byte, text string) []byte {
	sum := hmac.New(sha256.New, key)
	sum.Write([]byte(text))
	return sum.Sum(nil)
}

// AWSError reads a refusal, in S3's form or in EC2's.
func AWSError(response *http.Response) *Error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status is enough
	type fault struct{ Code, Message string }
	var parsed struct {
		fault
		Listed fault `xml:"Errors>Error"`
	}
	if xml.Unmarshal(body, &parsed) != nil || parsed.Code+parsed.Listed.Code == "" {
		return &Error{Status: response.StatusCode, Message: fmt.Sprintf("%.300s", strings.TrimSpace(string(body)))}
	}
	found := cmp.Or(parsed.fault, parsed.Listed)
	return &Error{Status: response.StatusCode, Code: found.Code, Message: found.Message}
}
