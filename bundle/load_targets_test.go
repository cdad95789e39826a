package bundle_test

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

func TestARegistryThatFailsDoesNotStopTheOthers(t *testing.T) {
	t.Parallel()
	p, refusing, good := newPublisher(t), newMirror(t), newMirror(t)
	refusing.play(func(w http.ResponseWriter, r *http.Request) bool {
		denied := r.Method == http.MethodPost && strings.Contains(r.URL.Path, "charts/web")
		if denied {
			w.WriteHeader(http.StatusForbidden)
		}
		return denied
	})
	result, err := tryLoad(t, bundle.LoadOptions{To: []bundle.Registry{refusing.Registry, {Location: "Not A Host"}, good.Registry}}, p.build())
	wantError(t, err, bundle.ErrUnauthorized, "shturval/charts/web:1.2.3_build")
	if r := result.Registries; !strings.Contains(r[0].Error, "403") || r[1].Error == "" || r[2].Error != "" {
		t.Errorf("got the results %+v", r)
	}
	refusing.wantNothingOffered()
	ok(t, good.complete(p.keys()))
}

func TestADryRunTellsWhatALoadDoes(t *testing.T) {
	t.Parallel()
	p, m := newPublisher(t), newMirror(t)
	file := p.build()
	layer, _ := largest(t, file)
	for _, before := range []func(){func() {}, func() {}, func() { ok(t, m.storage.DeleteBlob(layer)) }} {
		before()
		m.written()
		told := must(tryLoad(t, bundle.LoadOptions{To: []bundle.Registry{m.Registry}, DryRun: true}, file))(t).Registries[0]
		if writes := m.written(); len(writes) > 0 {
			t.Errorf("wrote %v", writes)
		}
		if done := m.load(file); !reflect.DeepEqual(told, done) {
			t.Errorf("told %+v, and did %+v", told, done)
		}
	}
}

func TestASecondTagThatIsRefusedIsOnlyAWarning(t *testing.T) {
	t.Parallel()
	p, m := newPublisher(t), newMirror(t)
	file := p.build()
	extra := "team/web/manifests/digest-" + contents(t, file).Releases[0].Images[1].Digest.Encoded()
	m.play(func(w http.ResponseWriter, r *http.Request) bool {
		refused := r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, extra)
		if refused {
			w.WriteHeader(http.StatusBadRequest)
		}
		return refused
	})
	if warnings := m.load(file).Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "team/web:1.0 is there under another tag") {
		t.Errorf("got the warnings %q", warnings)
	}
	ok(t, m.complete(p.keys()))
}

// denying answers 403 where a registry answers 404.
type denying struct{ http.ResponseWriter }

func (d denying) WriteHeader(status int) {
	if status == http.StatusNotFound {
		status = http.StatusForbidden
	}
	d.ResponseWriter.WriteHeader(status)
}

func TestARegistryThatDeniesWhatItLacks(t *testing.T) {
	t.Parallel()
	p, storage := newPublisher(t), testregistry.Start(t, testregistry.Options{})
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: storage.Host})
	m := serveMirror(t, storage, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { proxy.ServeHTTP(denying{w}, r) }))
	m.load(p.build())
	file := tempFile(t)
	(&origin{mirror: m, publisher: p, t: t}).download(file, 0)
	wantSameFile(t, file, p.build())
}
