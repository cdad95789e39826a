package bundle_test

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci"
)

func TestLoadExplainsWhatAServerAnswers(t *testing.T) {
	t.Parallel()
	file := newPublisher(t).build()
	for name, tt := range map[string]struct {
		// method is that of the requests which get the answer. Empty means all.
		method            string
		status            int
		contentType, body string
		want              string
	}{
		"a user interface":  {"", http.StatusOK, "text/html; charset=utf-8", "<html>", "answers with a web page"},
		"no registry there": {"", http.StatusNotFound, "text/html", "<html>", "team/web; check the address"},
		"no such project":   {http.MethodPost, http.StatusNotFound, "application/json", `{"errors": [{"code": "NAME_UNKNOWN"}]}`, "team/web; check the address, and create the project"},
		"a proxy's limit":   {http.MethodPut, http.StatusRequestEntityTooLarge, "text/html", "<html>", "raise the limit on request bodies"},
		"no right to push":  {http.MethodPost, http.StatusForbidden, "application/json", `{"errors": [{"code": "DENIED", "message": "denied", "detail": {"Action": "push"}}]}`, "refused access (403 denied); check"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMirror(t)
			m.play(func(w http.ResponseWriter, r *http.Request) bool {
				if tt.method != "" && r.Method != tt.method {
					return false
				}
				_, _ = io.Copy(io.Discard, r.Body)
				w.Header().Set("Content-Type", tt.contentType)
				w.WriteHeader(tt.status)
				_, _ = io.WriteString(w, tt.body)
				return true
			})
			wantError(t, m.tryLoad(file), nil, tt.want)
			m.play(nil)
			m.wantNothingOffered()
		})
	}
}

func TestABlobCutShortInTheRegistryIsNamed(t *testing.T) {
	t.Parallel()
	p, m := newPublisher(t), newMirror(t)
	file := p.build()
	m.load(file)
	chart := contents(t, file).Releases[0].Services[0].Chart
	for _, blob := range must(oci.ParseLinks(must(m.client.Manifest(t.Context(), chart.Path, chart.Tag))(t)))(t).Blobs() {
		ok(t, os.Truncate(m.stored(blob.Digest), blob.Size/2))
		wantError(t, m.complete(p.keys()), bundle.ErrIncomplete, "only a part of blob "+blob.Digest.String())
		err := m.tryLoad(file)
		wantError(t, err, nil, "only a part of blob "+blob.Digest.String(), "delete that")
		if strings.Contains(err.Error(), file) {
			t.Errorf("%q blames the bundle", err)
		}
		ok(t, m.storage.DeleteBlob(blob.Digest))
		m.load(file)
		ok(t, m.complete(p.keys()))
	}
}

func TestNoReleaseAppearsWithoutOneOfItsManifests(t *testing.T) {
	t.Parallel()
	p, m := newPublisher(t), newMirror(t)
	p.edit("release.yaml", "2.15.0", "2.14.0")
	m.load(p.build())
	p.edit("release.yaml", "2.14.0", "2.15.0")
	p.images("a rebuilt binary")
	file := p.build()
	tag := "digest-" + contents(t, file).Releases[0].Images[1].Digest.Encoded()
	m.retag("team/web", "1.0", tag)

	wantError(t, m.tryLoad(file), nil, "team/web:"+tag, "delete it")
	wantError(t, m.complete(p.keys()), bundle.ErrNotFound, "release 2.15.0")
}
