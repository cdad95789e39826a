package bundle_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/test/binaries"
)

// chartSite is a repository that the real helm has packaged and indexed, behind a login, and another host with its files.
type chartSite struct {
	*publisher
	url, other string
	// index is the one that helm wrote.
	index string

	mu       sync.Mutex
	requests []string
}

func newChartSite(t *testing.T) *chartSite {
	s := &chartSite{publisher: newPublisher(t)}
	s.serve() // Its CA is that of every test server.
	files := http.FileServer(http.Dir(s.dir))
	other := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization")+r.Referer()+r.URL.RawQuery != "" {
			t.Errorf("another host got %v with %v", r.URL, r.Header)
		}
		files.ServeHTTP(w, r)
	}))
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.URL.Path)
		s.mu.Unlock()
		moved, redirect := strings.CutPrefix(r.URL.Path, "/moved")
		switch user, password, _ := r.BasicAuth(); {
		case user != "ann" || password != "s3cret":
			w.WriteHeader(http.StatusUnauthorized)
		case redirect:
			http.Redirect(w, r, other.URL+moved, http.StatusFound)
		default:
			files.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(other.Close)
	t.Cleanup(site.Close)
	s.url, s.other = site.URL, other.URL
	for _, args := range []string{"package web -d stable --version 1.9.0", "package web -d stable --version v1.10.0", "repo index stable"} {
		cmd := exec.CommandContext(t.Context(), must(binaries.Tool(t.Context(), "helm"))(t), strings.Fields(args)...)
		cmd.Dir = s.dir
		must(cmd.Output())(t)
	}
	s.index = string(must(os.ReadFile(s.path("stable/index.yaml")))(t))
	s.write("repositories.yaml", fmt.Sprintf("repositories:\n- {name: other, url: %q, username: bob, password: x}\n- {name: ours, url: %q, username: ann, password: s3cret}\n", s.url+"/testing", s.url+"/stable/"))
	s.options.HelmRepositories = s.path("repositories.yaml")
	return s
}

func (s *chartSite) buildWith(chart, index string) (string, error) {
	s.write("stable/index.yaml", index)
	s.write("release.yaml", strings.Replace(releaseYAML, "./web", fmt.Sprintf("%q", chart), 1))
	return s.tryBuild()
}

func (s *chartSite) asked() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return strings.Join(requests, " ")
}

func TestChartsFromAHelmRepository(t *testing.T) {
	t.Parallel()
	s := newChartSite(t)
	chart, archive := s.url+"/stable/web:1.10.0", "web-v1.10.0.tgz"
	local, m := must(s.buildWith("./stable/"+archive, s.index))(t), newMirror(t)
	want := contents(t, local).Releases[0].Digest
	m.load(local)
	s.options.Source = func(context.Context, string) bundle.Registry { return bundle.Registry{PlainHTTP: true} }
	at := func(url string) string { return strings.Replace(s.index, "- "+archive, "- "+url+archive, 1) }
	sum := fileDigest(t, s.path("stable/"+archive)).Encoded()

	for name, tt := range map[string][2]string{
		"without the v":          {chart, s.index},
		"with the v":             {s.url + "/stable/web:v1.10.0", s.index},
		"a path upwards":         {chart, at("../stable/")},
		"a path from the root":   {chart, at("/stable/")},
		"another host":           {chart + "?token=s3cret", at(s.other + "/stable/")},
		"a redirect to that":     {chart + "?token=s3cret", at("/moved/stable/")},
		"a registry":             {chart, strings.Replace(s.index, archive, "oci://"+m.Location+"/shturval/charts/web:v1.10.0", 1)},
		"an index in JSON":       {chart, string(must(yaml.YAMLToJSON([]byte(s.index)))(t))},
		"a BOM and CRLF":         {chart, "\uFEFF" + strings.ReplaceAll(s.index, "\n", "\r\n")},
		"a digest with its kind": {chart, strings.Replace(s.index, sum, "sha256:"+sum, 1)},
	} {
		if file, err := s.buildWith(tt[0], tt[1]); err != nil || contents(t, file).Releases[0].Digest != want {
			t.Errorf("%s: %v, or another release than with the local file", name, err)
		}
	}
	for _, tt := range [][3]string{
		{s.url + "/stable/web:1.9.1", s.index, "no version 1.9.1 of web; the closest are 1.9.0, v1.10.0"},
		{s.url + "/stable/wbe:1.9.0", s.index, "no chart wbe; the closest names are web"},
		{s.url + "/stable/web", s.index, "https://REPOSITORY/NAME:VERSION"},
		{s.url + "/web:1.9.0", s.index, "401 Unauthorized: the login is missing or wrong; stm takes the login from helm repo add"},
		{strings.Replace(chart, "//", "//ann:s3cret2@", 1), s.index, "401"},
		{chart + "?token=s3cret", strings.Replace(s.index, sum, strings.Repeat("a", 64), 1), "does not match its digest in index.yaml"},
		{chart, strings.Replace(at("http://127.0.0.1:1/"), sum, "", 1), "an http:// URL and no digest"},
		{chart, "<html>Sign in</html>", "not the index of a Helm repository"},
	} {
		_, err := s.buildWith(tt[0], tt[1])
		if wantError(t, err, nil, tt[2]); strings.Contains(err.Error(), "s3cret") {
			t.Errorf("a secret is in %q", err)
		}
	}

	s.options.CacheDir = t.TempDir()
	must(s.buildWith(chart, s.index))(t)
	s.asked()
	s.edit("release.yaml", "services:\n", fmt.Sprintf("services:\n  - {name: second, namespace: web, chart: %q}\n", chart))
	if s.build(); s.asked() != "/stable/index.yaml" {
		t.Error("want one request, for the index, when the chart is cached")
	}
	ok(t, os.Truncate(s.path("stable/index.yaml"), helmchart.MaxIndexSize+1))
	_, err := s.tryBuild()
	wantError(t, err, nil, "index.yaml: the download is over the limit of 100 MiB")
}
