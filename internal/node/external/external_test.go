package external

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"caravan/internal/spec/config"
	"caravan/internal/testkit"
)

func TestRefusalsAreToldApart(t *testing.T) {
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("X-Consul-Index", "7")
		w.WriteHeader(status)
		fmt.Fprint(w, r.Header.Get("X-Consul-Token"))
	}))
	defer mock.Close()
	consul, err := Consul(config.Consul{Address: mock.URL, Token: "ACL not found"})
	testkit.Must(t, err)
	for _, c := range []struct {
		client        *Client
		status        int
		refused, gone bool
	}{
		{consul, 403, true, true}, {consul.WithoutToken(), 403, true, false},
		{consul, 404, true, false}, {consul, 429, false, false}, {consul, 500, false, false},
	} {
		index, err := c.client.Do(t.Context(), http.MethodGet, fmt.Sprint("/", c.status), nil, nil, nil)
		if index != 7 || Status(err) != c.status || Refused(err) != c.refused || TokenGone(err) != c.gone {
			t.Errorf("%+v: got %d, %v", c, index, err)
		}
	}
	_, err = consul.WithToken("s3cret").Do(t.Context(), http.MethodGet, "/200", nil, nil, new(int))
	if err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("an answer that is not JSON gives %v", err)
	}
}
