//go:build linux

package image

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"caravan/internal/base/version"
)

// session reads one repository of one registry. Layers are fetched through it concurrently.
type session struct {
	transport  *transport
	host       string
	prefix     string // a mirror's own path, before the repository's
	repository string
	login      func() Login

	mu            sync.Mutex
	scheme        string // empty until the first answer
	authorization string
	loggedIn      bool
	// elsewhere holds the anonymous tokens of the hosts that the registry redirects to.
	elsewhere sync.Map
}

// fatal is a failure that trying again cannot cure.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// StatusError is a registry's refusal or failure.
type StatusError struct {
	Status     int
	Message    string
	retryAfter time.Duration
}

func (e *StatusError) Error() string { return e.Message }

// IsRefusal reports whether another login might have got further. Some registries hide private images behind 404.
func IsRefusal(err error) bool {
	e, ok := errors.AsType[*StatusError](err)
	return ok && (e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden || e.Status == http.StatusNotFound)
}

func statusError(response *http.Response) error {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 8<<10))
	var answer struct {
		Errors  []struct{ Code, Message string }
		Details string
	}
	_ = json.Unmarshal(body, &answer)
	detail := answer.Details
	for _, e := range answer.Errors {
		detail += " " + cmp.Or(e.Message, e.Code)
	}
	e := &StatusError{Status: response.StatusCode, Message: response.Request.URL.Host + " answered " + response.Status}
	if detail != "" {
		e.Message += " (" + brief(detail) + ")"
	}
	after := response.Header.Get("Retry-After")
	if seconds, err := strconv.Atoi(after); err == nil {
		e.retryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(after); err == nil {
		e.retryAfter = time.Until(at)
	}
	return e
}

const attempts = 5

// retry calls do until it works or cannot, with growing pauses or those that the registry asks for.
func retry(ctx context.Context, tell func(string), do func() error) error {
	pause := 200 * time.Millisecond
	for attempt := 1; ; attempt, pause = attempt+1, 3*pause {
		err := do()
		wait := pause
		if e, ok := errors.AsType[*StatusError](err); ok {
			if e.Status < 500 && e.Status != http.StatusTooManyRequests && e.Status != http.StatusRequestTimeout {
				return err
			}
			wait = max(wait, e.retryAfter)
		}
		unreachable := errors.Is(err, syscall.ECONNREFUSED) || errors.As(err, new(*net.DNSError))
		if err == nil || attempt == attempts || unreachable && attempt == 2 || ctx.Err() != nil || errors.As(err, new(fatal)) {
			return err
		}
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait {
			return fmt.Errorf("%w, and the next try, in %s, would come after image_pull_timeout", err, wait.Round(time.Second))
		}
		if wait >= time.Second {
			tell(fmt.Sprintf("Trying again in %s: %v", wait.Round(time.Second), err))
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return err
		}
	}
}

// request returns a successful answer for a path below the repository, and logs in when asked to.
func (s *session) request(ctx context.Context, method, path, accept string) (*http.Response, error) {
	for asked := map[string]bool{}; ; {
		s.mu.Lock()
		scheme, authorization := s.scheme, s.authorization
		s.mu.Unlock()
		try := func(scheme string) (*http.Response, error) {
			address := scheme + "://" + s.host + "/v2/" + s.prefix + s.repository + path
			return s.send(ctx, method, address, http.Header{"Accept": {accept}, "Authorization": {authorization}}, "")
		}
		used := cmp.Or(scheme, "https")
		response, err := try(used)
		if err != nil && scheme == "" && s.transport.allowsPlain(s.host) {
			used = "http"
			response, err = try(used)
		}
		if errors.Is(err, http.ErrSchemeMismatch) {
			return nil, fatal{errPlain(s.host)}
		} else if err != nil {
			return nil, err
		}
		s.mu.Lock()
		s.scheme = used
		s.mu.Unlock()
		if response.StatusCode == http.StatusOK {
			return response, nil
		}
		refusal := statusError(response)
		host, challenge := response.Request.URL.Host, response.Header.Get("Www-Authenticate")
		if host != s.host && IsRefusal(refusal) {
			refusal = fmt.Errorf("%w; %s redirects there, and its login does not follow: if the image is private, name the image at %s",
				refusal, s.host, host)
		}
		if asked[host] || len(asked) > maxRedirects || response.StatusCode != http.StatusUnauthorized {
			return nil, refusal
		}
		asked[host] = true
		if host == s.host {
			err = s.authorize(ctx, challenge, refusal)
		} else {
			err = s.authorizeElsewhere(ctx, host, challenge, refusal)
		}
		if err != nil {
			return nil, err
		}
	}
}

// authorizeElsewhere gets an anonymous token, since only the registry itself may ask for the login.
func (s *session) authorizeElsewhere(ctx context.Context, host, challenge string, refusal error) error {
	kind, parameters := parseChallenge(challenge)
	if kind != "bearer" {
		return refusal
	}
	token, err := s.fetchToken(ctx, parameters, cmp.Or(parameters["scope"], s.scope()), Login{}, "")
	if err == nil {
		s.elsewhere.Store(host, "Bearer "+token)
	}
	return err
}

func (s *session) scope() string { return "repository:" + s.prefix + s.repository + ":pull" }

const maxRedirects = 10

// checkRedirect keeps a login from following a redirect to another host or port.
func (s *session) checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return fatal{errors.New("too many redirects")}
	}
	if next.URL.Host == via[0].URL.Host {
		return nil
	}
	if next.Method != http.MethodGet && next.Method != http.MethodHead {
		return http.ErrUseLastResponse
	}
	next.Header.Del("Authorization")
	if token, ok := s.elsewhere.Load(next.URL.Host); ok {
		next.Header.Set("Authorization", token.(string))
	}
	return nil
}

func (s *session) send(ctx context.Context, method, address string, header http.Header, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return nil, fatal{err}
	}
	for name, values := range header {
		if values[0] != "" {
			request.Header[name] = values
		}
	}
	request.Header.Set("User-Agent", "caravan/"+version.Number)
	response, err := (&http.Client{Transport: s.transport, CheckRedirect: s.checkRedirect}).Do(request)
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // the URL may be a signed one
	}
	return response, err
}

func (s *session) authorize(ctx context.Context, challenge string, refusal error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	login := s.login()
	basic := ""
	if login.Username != "" || login.Password != "" {
		basic = "Basic " + base64.StdEncoding.EncodeToString([]byte(login.Username+":"+login.Password))
	}
	s.loggedIn = !login.Anonymous()
	kind, parameters := parseChallenge(challenge)
	switch {
	case login.RegistryToken != "":
		s.authorization = "Bearer " + login.RegistryToken
	case kind == "bearer":
		token, err := s.fetchToken(ctx, parameters, s.scope(), login, basic)
		if err != nil {
			return err
		}
		s.authorization = "Bearer " + token
	case basic == "":
		return refusal
	default:
		s.authorization = basic
	}
	return nil
}

func (s *session) fetchToken(ctx context.Context, challenge map[string]string, scope string, login Login, basic string) (string, error) {
	realm, err := url.Parse(challenge["realm"])
	if err != nil || realm.Host == "" {
		return "", fatal{fmt.Errorf("%s names no valid address for logging in", s.host)}
	}
	query := realm.Query()
	query.Set("scope", scope)
	if service := challenge["service"]; service != "" {
		query.Set("service", service)
	}
	var response *http.Response
	if login.IdentityToken != "" {
		query.Set("grant_type", "refresh_token")
		query.Set("refresh_token", login.IdentityToken)
		query.Set("client_id", "caravan")
		response, err = s.send(ctx, http.MethodPost, realm.String(), http.Header{"Content-Type": {"application/x-www-form-urlencoded"}},
			query.Encode())
	} else {
		realm.RawQuery = query.Encode()
		response, err = s.send(ctx, http.MethodGet, realm.String(), http.Header{"Authorization": {basic}}, "")
	}
	if err != nil {
		return "", err
	}
	if response.StatusCode != http.StatusOK {
		return "", statusError(response)
	}
	defer response.Body.Close()
	var answer struct {
		Token       string
		AccessToken string `json:"access_token"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer) != nil || answer.Token+answer.AccessToken == "" {
		return "", fmt.Errorf("%s answered the login with no token", realm.Host)
	}
	return cmp.Or(answer.Token, answer.AccessToken), nil
}

// parseChallenge reads a header such as: Bearer realm="https://a/b",service="c".
func parseChallenge(header string) (kind string, parameters map[string]string) {
	kind, rest, _ := strings.Cut(strings.TrimSpace(header), " ")
	parameters = map[string]string{}
	for rest != "" {
		var key, value string
		key, rest, _ = strings.Cut(strings.TrimLeft(rest, ", "), "=")
		if quoted, ok := strings.CutPrefix(rest, `"`); ok {
			value, rest, _ = strings.Cut(quoted, `"`)
		} else {
			value, rest, _ = strings.Cut(rest, ",")
		}
		parameters[strings.ToLower(key)] = value
	}
	return strings.ToLower(kind), parameters
}
