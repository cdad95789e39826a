package registry_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

var ann = auth.Credential{Username: "ann", Password: "right"}

func (f *front) as(credential auth.Credential) *registry.Client {
	return f.client(registry.Options{Credentials: registry.Logins(auth.StaticCredential(f.host, credential))}, registry.LongRetry)
}

// tokens is a token server. A token holds its scopes, and is good for one epoch.
type tokens struct {
	realm string
	epoch atomic.Int32
	log   record
}

func newTokens(t *testing.T) *tokens {
	s := &tokens{}
	s.realm = "http://" + serve(t, "127.0.0.1", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); r.FormValue("refresh_token") != "identity" && (user != ann.Username || password != ann.Password) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"access_token": "%d/%s"}`, s.epoch.Load(), r.FormValue("scope"))
	}))
	return s
}

var repositoryInPath = regexp.MustCompile(`^/v2/(\w+)/`)

func (s *tokens) guard(w http.ResponseWriter, r *http.Request, next http.Handler) {
	scope := "repository:" + repositoryInPath.FindStringSubmatch(r.URL.Path)[1] + ":pull"
	if r.Method != http.MethodGet {
		scope += ",push"
	}
	if strings.HasPrefix(r.Header.Get("Authorization"), fmt.Sprintf("Bearer %d/%s", s.epoch.Load(), scope)) {
		next.ServeHTTP(w, r)
		return
	}
	s.log.add("challenged " + r.Method)
	answer(401, "{}", "Www-Authenticate", fmt.Sprintf(`Bearer realm=%q,service="test",scope=%q`, s.realm, scope))(w, r, next)
}

func (s *tokens) expire(w http.ResponseWriter, r *http.Request, next http.Handler) {
	s.epoch.Add(1)
	next.ServeHTTP(w, r)
}

func TestTokensAreFetchedOnceAndRenewed(t *testing.T) {
	t.Parallel()
	for _, credential := range []auth.Credential{ann, {RefreshToken: "identity"}} {
		f, s := newFront(t), newTokens(t)
		c := f.as(credential)
		f.play(s.guard)
		for size := range 4 {
			f.push(c, "app", newBlob(size+1))
			wantBlob(t, c, newBlob(size+1), 0)
		}
		s.log.want(t, "challenged", 2)

		blob := newBlob(1 << 20)
		f.play(on(put, s.expire, 1).before(on(patch, s.expire, 3)).before(s.guard).before(bodyLimit(256<<10, answer(413, ""))))
		f.push(c, "app", blob)
		f.causes.want(t, "token has expired", 2)
		f.requests.want(t, "POST", 6)

		f.play(fault(s.guard).before(s.expire).before(cutAfter(400 << 10)))
		wantBlob(t, c, blob, 0)
		s.log.want(t, "challenged GET", 4)

		_, err := f.as(auth.Credential{Username: "ann", Password: "secret=wrong"}).Tags(t.Context(), "app")
		wantError(t, err, registry.ErrUnauthorized, "401")
	}
}

func TestBasicAuthWithAPrivateCA(t *testing.T) {
	t.Parallel()
	f, blob := newFront(t), newBlob(1000)
	r := testregistry.Start(t, testregistry.Options{TLS: true, Username: ann.Username, Password: ann.Password})
	push := func(ca []byte, credential auth.Credential) error {
		c := f.client(registry.Options{Location: r.Host, CA: ca, Credentials: registry.Logins(auth.StaticCredential(r.Host, credential))})
		return c.PushBlob(t.Context(), "app", blob.Descriptor, blob.Content)
	}
	ok(t, push(r.CA, ann))
	wantError(t, push(nil, ann), registry.ErrTLS, "not trusted")
	wantError(t, push(r.CA, auth.EmptyCredential), registry.ErrUnauthorized, "asks for credentials")
	wantError(t, push(r.CA, auth.Credential{Username: "ann", Password: "secret=wrong"}), registry.ErrUnauthorized, "401")
}

func TestACredentialHelperRunsOnce(t *testing.T) {
	f, dir := newFront(t), t.TempDir()
	binary := "#!/bin/sh\ncat >>\"$0.log\"\necho '{\"Username\": \"ann\", \"Secret\": \"right\"}'\n"
	ok(t, os.WriteFile(filepath.Join(dir, "docker-credential-test"), []byte(binary), 0o700))
	ok(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(`{"credsStore": "test"}`), 0o600))
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	store := must(credentials.NewStoreFromDocker(credentials.StoreOptions{}))(t)
	c := f.client(registry.Options{Credentials: registry.Logins(credentials.Credential(store))})
	f.play(newTokens(t).guard)
	f.push(c, "one", newBlob(10))
	f.push(c, "two", newBlob(10))
	if asked := string(must(os.ReadFile(filepath.Join(dir, "docker-credential-test.log")))(t)); asked != f.host {
		t.Errorf("the binary was asked for %q, want %s once", asked, f.host)
	}
}

func TestCredentialsStayWithTheRegistry(t *testing.T) {
	t.Parallel()
	for _, ip := range []string{"127.0.0.1", "127.0.0.2"} {
		f, s := newFront(t), newTokens(t)
		c, blob, guard := f.as(ann), f.seed(3000), fault(s.guard)
		var seen record
		other := "http://" + serve(t, ip, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			seen.add(r.Method + " credentials=" + r.Header.Get("Authorization") + r.Referer() + ".")
			if r.URL.Path == "/locked" {
				answer(401, "", "Www-Authenticate", `Basic realm="storage"`)(w, r, nil)
				return
			}
			cutAfter(1000)(w, r, f.next)
		}))

		f.play(guard.before(answer(307, "", "Location", other+"/v2/app/blobs/"+blob.Digest.String())))
		wantBlob(t, c, blob, 0)
		seen.want(t, "GET", 3)

		f.play(guard.before(rewrite(func(got *httptest.ResponseRecorder) {
			got.Header().Set("Location", strings.Replace(got.Header().Get("Location"), "http://"+f.host, other, 1))
		})))
		f.push(c, "app", newBlob(10))
		seen.want(t, "PUT", 1)

		locked := other + "/locked?secret=1"
		f.play(guard.before(answer(307, "", "Location", locked)))
		wantError(t, c.Blob("app", blob.Descriptor)(t.Context(), oci.Discard), registry.ErrUnauthorized, "no other host")
		f.play(guard.before(answer(202, "", "Location", locked)))
		wantError(t, c.PushBlob(t.Context(), "app", blob.Descriptor, blob.Content), registry.ErrUnauthorized, "no other host")
		f.play(guard.before(answer(200, "{}", "Link", "<"+locked+`>; rel="next"`)))
		_, err := c.Tags(t.Context(), "app")
		wantError(t, err, nil, "not the same origin")
		seen.want(t, "credentials=.", len(seen.with("")))
	}
}
