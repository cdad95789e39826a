package dashboard

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/shturval-updater/shturval-updater/test/barecluster"
)

// page sends the requests that a browser would.
type page struct {
	barecluster.Cluster
	t       *testing.T
	handler http.Handler
	// meddler runs once, after the dashboard's checks and before its next write.
	meddler *atomic.Pointer[func()]
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func openPage(t *testing.T, server barecluster.Server) page {
	p := page{Cluster: server.Fresh(t), t: t, meddler: &atomic.Pointer[func()]{}}
	config := rest.CopyConfig(server.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if (r.Method == http.MethodPatch || r.Method == http.MethodDelete) && !r.URL.Query().Has("dryRun") {
				if meddle := p.meddler.Swap(nil); meddle != nil {
					(*meddle)()
				}
			}
			return next.RoundTrip(r)
		})
	})
	p.handler = (&Server{sites: []*site{newSite(t.Context(), Context{Name: "production", Config: config})}}).routes()
	return p
}

func (p page) beforeWrite(meddle func()) { p.meddler.Store(&meddle) }

func (p page) send(method, path string, form url.Values) (code int, text string) {
	path, query, _ := strings.Cut(path, "?")
	r, w := httptest.NewRequestWithContext(p.t.Context(), method, "/"+path+"?context=production&"+query, strings.NewReader(form.Encode())), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	p.handler.ServeHTTP(w, r)
	return w.Code, html.UnescapeString(w.Body.String())
}

func lacking(text string, words []string) error {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return fmt.Errorf("%q is not in:\n%s", word, text)
		}
	}
	return nil
}

var termsField = regexp.MustCompile(`name="terms" value="([^"]*)"`)

// read waits until a part shows the words, and returns its terms.
func (p page) read(path string, words ...string) (terms []string) {
	p.t.Helper()
	var text string
	p.Until(func() error {
		_, text = p.send(http.MethodGet, path, nil)
		return lacking(text, words)
	})
	for _, field := range termsField.FindAllStringSubmatch(text, -1) {
		terms = append(terms, field[1])
	}
	return terms
}

// post sends a form, which is written like a query, and checks the answer.
func (p page) post(path, fields string, terms []string, want int, words ...string) {
	p.t.Helper()
	form, err := url.ParseQuery(fields)
	p.Must(err)
	form["terms"] = terms
	code, text := p.send(http.MethodPost, path, form)
	if code != want {
		p.t.Fatalf("%s is answered with %d, want %d: %s", path, code, want, text)
	}
	p.Must(lacking(text, words))
	if p.meddler.Load() != nil {
		p.t.Fatalf("%s has tried no write", path)
	}
}
