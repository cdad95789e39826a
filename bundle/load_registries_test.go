package bundle_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// repositoryOf returns that of a request of the distribution API.
func repositoryOf(r *http.Request) string {
	return regexp.MustCompile(`^/v2/|/(manifests|blobs|tags|referrers)/.*`).ReplaceAllString(r.URL.Path, "")
}

// playQuay gives a token to anyone who logs in. One for pushing creates the repository, and until then every request for it gets 401.
func (m *mirror) playQuay() (created *sync.Map) {
	created = new(sync.Map)
	m.Credentials = func(context.Context, string) (bundle.Credential, error) {
		return bundle.Credential{Username: "robot", Password: "secret"}, nil
	}
	m.play(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/token" {
			for _, scope := range r.URL.Query()["scope"] {
				if parts := strings.Split(scope, ":"); strings.Contains(parts[2], "push") {
					created.Store(parts[1], true)
				}
			}
			fmt.Fprint(w, `{"token": "granted"}`)
			return true
		}
		if _, exists := created.Load(repositoryOf(r)); exists && r.Header.Get("Authorization") == "Bearer granted" {
			return false
		}
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token",service="quay"`, r.Host))
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	return created
}

func TestLoadIntoQuay(t *testing.T) {
	t.Parallel()
	p, m := newPublisher(t), newMirror(t)
	file, created := p.build(), m.playQuay()
	dryRun := bundle.LoadOptions{To: []bundle.Registry{m.Registry}, DryRun: true}
	if must(tryLoad(t, dryRun, file))(t).Registries[0].UploadedBlobs == 0 {
		t.Error("the dry run finds nothing to upload")
	}
	for name := range created.Range {
		t.Errorf("the dry run has created %s", name)
	}
	m.load(file)
	ok(t, m.complete(p.keys()))

	// A further repository wants blobs that the registry has.
	p.edit("release.yaml", "version: 2.15.0", "version: 2.14.0")
	p.edit("release.yaml", "images:\n", "images:\n  - {ref: \"example.com/team/more:1.0\", from: \"oci:images:web\"}\n")
	must(tryLoad(t, dryRun, p.build()))(t)
	if _, exists := created.Load("platform/team/more"); exists {
		t.Error("the second dry run has created a repository")
	}

	dryRun.To[0].Credentials = nil
	dryRun.To[0].Location += "/absent"
	_, err := tryLoad(t, dryRun, file)
	wantError(t, err, bundle.ErrUnauthorized)
}

// playHarbor answers 412 for each manifest that exists, as a project with a policy does.
func (m *mirror) playHarbor() {
	direct := must(registry.New(registry.Options{Location: m.storage.Host, PlainHTTP: true}))(m.t)
	m.play(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut || !strings.Contains(r.URL.Path, "/manifests/") {
			return false
		}
		_, err := direct.Manifest(r.Context(), repositoryOf(r), path.Base(r.URL.Path))
		if err == nil {
			w.WriteHeader(http.StatusPreconditionFailed)
		}
		return err == nil
	})
}

func TestLoadIntoHarborWithAPolicy(t *testing.T) {
	t.Parallel()
	p, m := newPublisher(t), newMirror(t)
	file := p.build()
	m.playHarbor()
	for range 2 {
		m.written()
		wantWarning(t, m.load(file), "withholds manifests", "team/web", "nodes are refused too", "policy")
	}
	if writes := m.written(); len(writes) > 0 {
		t.Errorf("the second load wrote %v", writes)
	}
	wantError(t, m.complete(p.keys()), nil, "change the project's policy")

	p.images("a rebuilt binary")
	wantError(t, m.tryLoad(p.build()), nil, "already has a different release 2.15.0")
	p.edit("release.yaml", "version: 2.15.0", "version: 2.14.0")
	wantWarning(t, m.load(p.build()), "team/web:1.0 stays at another manifest")
	m.play(nil)
	ok(t, m.complete(p.keys()))
	if tagged := must(m.client.Manifest(t.Context(), "team/web", "1.0"))(t); tagged.Digest != contents(t, file).Releases[0].Images[1].Digest {
		t.Error("the tag has moved")
	}
}

func wantWarning(t *testing.T, transfer bundle.Transfer, words ...string) {
	t.Helper()
	wantError(t, errors.New(strings.Join(transfer.Warnings, "\n")), nil, words...)
}

func TestLoadIntoECRNamesEveryMissingRepository(t *testing.T) {
	t.Parallel()
	p, m := newPublisher(t), newMirror(t)
	missing := []string{"platform/shturval/channel", "platform/team/migrate"}
	m.play(func(w http.ResponseWriter, r *http.Request) bool {
		if slices.Contains(missing, repositoryOf(r)) {
			http.Error(w, `{"errors": [{"code": "NAME_UNKNOWN", "message": "The repository does not exist in the registry"}]}`, http.StatusNotFound)
			return true
		}
		return false
	})
	wantError(t, m.tryLoad(p.build()), nil, "on a push: "+strings.Join(missing, ", ")+";")
	if slices.ContainsFunc(m.written(), func(write string) bool { return strings.HasPrefix(write, "PUT") }) {
		t.Error("something was uploaded first")
	}
}
