package web

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"caravan/internal/testkit"
)

func ask(method, path, encoding string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.Header.Set("Accept-Encoding", encoding)
	Handler().ServeHTTP(answer, request)
	return answer
}

func TestEveryAddressGetsThePageWithANonceOfItsOwn(t *testing.T) {
	seen := map[string]bool{}
	for _, path := range []string{"/ui/", "/ui/jobs/a%2Fb.js@default", "/ui/clients/1"} {
		answer := ask(http.MethodGet, path, "")
		policy := answer.Header().Get("Content-Security-Policy")
		nonce := regexp.MustCompile(`'nonce-(\w{20,})'`).FindStringSubmatch(policy)
		if nonce == nil || seen[nonce[1]] || strings.Contains(policy, "unsafe") || !strings.Contains(answer.Body.String(), `nonce="`+nonce[1]+`"`) {
			t.Fatalf("%s: the policy is %s, and the page:\n%s", path, policy, answer.Body)
		}
		seen[nonce[1]] = true
	}
}

func TestEveryAssetIsServedWithATypeAndCompressed(t *testing.T) {
	assets, err := bundle.ReadDir("dist/assets")
	testkit.Must(t, err)
	for _, asset := range assets {
		plain, zipped := ask(http.MethodGet, assetsPath+asset.Name(), ""), ask(http.MethodGet, assetsPath+asset.Name(), "gzip, br")
		if plain.Code != http.StatusOK || plain.Header().Get("Content-Type") == "" {
			t.Errorf("%s: status %d, headers %v", asset.Name(), plain.Code, plain.Header())
		}
		var body io.Reader = zipped.Body
		if !strings.HasSuffix(asset.Name(), ".woff2") {
			body, err = gzip.NewReader(body)
			testkit.Must(t, err)
		}
		if data, err := io.ReadAll(body); err != nil || string(data) != plain.Body.String() {
			t.Errorf("%s differs when compressed (%v)", asset.Name(), err)
		}
	}
}

func TestWhatIsNoAssetIsRefused(t *testing.T) {
	for _, path := range []string{"main-OLD.js", "", "../index.html"} {
		if code := ask(http.MethodGet, assetsPath+path, "").Code; code != http.StatusNotFound {
			t.Errorf("%q: status %d", path, code)
		}
	}
	if code := ask(http.MethodPost, "/ui/", "").Code; code != http.StatusMethodNotAllowed {
		t.Errorf("POST: status %d", code)
	}
}
