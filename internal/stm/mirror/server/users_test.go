package server_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	"golang.org/x/crypto/bcrypt"

	"github.com/shturval-updater/shturval-updater/internal/stm/mirror/server"
)

// userFile holds one user, whose password is the name and "-secret".
func userFile(t *testing.T, name string) string {
	t.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte(name+"-secret"), bcrypt.MinCost)
	ok(t, err)
	path := filepath.Join(t.TempDir(), "users")
	ok(t, os.WriteFile(path, []byte(name+":"+string(hash)+"\n"), 0o600))
	return path
}

func sendAs(t *testing.T, r *server.Registry, login, method, target string, want int) *httptest.ResponseRecorder {
	t.Helper()
	w, req := httptest.NewRecorder(), httptest.NewRequest(method, target, strings.NewReader("data"))
	if name, password, given := strings.Cut(login, ":"); given {
		req.SetBasicAuth(name, password)
	}
	r.ServeHTTP(w, req)
	if challenged := w.Header().Get("WWW-Authenticate") != ""; w.Code != want || challenged != (want == http.StatusUnauthorized) {
		t.Fatalf("%s %s as %q: %d %v %s, want %d", method, target, login, w.Code, w.Header(), w.Body, want)
	}
	return w
}

const loader, reader = "ann:ann-secret", "nodes:nodes-secret"

func TestAPullUserCanOnlyRead(t *testing.T) {
	r := open(t, t.TempDir(), server.Options{Htpasswd: userFile(t, "ann"), PullHtpasswd: userFile(t, "nodes")})
	sum := digest.FromString("data").String()
	session := sendAs(t, r, loader, http.MethodPost, uploads, http.StatusAccepted).Header().Get("Location") + "&digest=" + sum
	blob := "/v2/team/app/blobs/" + sum
	for _, write := range [][2]string{
		{http.MethodPost, uploads}, {http.MethodPost, "/v2/other/blobs/uploads/?from=team/app&mount=" + sum},
		{http.MethodPatch, session}, {http.MethodPut, session}, {http.MethodDelete, session},
		{http.MethodPut, "/v2/team/app/manifests/1"}, {http.MethodDelete, "/v2/team/app/manifests/1"}, {http.MethodDelete, blob},
	} {
		sendAs(t, r, reader, write[0], write[1], http.StatusForbidden)
	}
	sendAs(t, r, loader, http.MethodPut, session, http.StatusCreated)
	for _, method := range []string{http.MethodGet, http.MethodHead} {
		sendAs(t, r, reader, method, blob, http.StatusOK)
		sendAs(t, r, loader, method, blob, http.StatusOK)
		for _, stranger := range []string{"", "nodes:ann-secret", "ann:nodes-secret", "bob:"} {
			sendAs(t, r, stranger, method, blob, http.StatusUnauthorized)
		}
	}
	sendAs(t, r, loader, http.MethodDelete, blob, http.StatusAccepted)
}

func TestPullUsersAloneLetNobodyWrite(t *testing.T) {
	r := open(t, t.TempDir(), server.Options{PullHtpasswd: userFile(t, "nodes")})
	sendAs(t, r, "", http.MethodPost, uploads, http.StatusUnauthorized)
	sendAs(t, r, reader, http.MethodPost, uploads, http.StatusForbidden)
	sendAs(t, r, reader, http.MethodGet, "/v2/", http.StatusOK)
}

func TestAUserHasOneKindOfRight(t *testing.T) {
	_, err := server.Open(t.TempDir(), server.Options{Htpasswd: userFile(t, "ann"), PullHtpasswd: userFile(t, "ann")})
	if err == nil || !strings.Contains(err.Error(), `"ann" is in both`) {
		t.Errorf("got %v", err)
	}
}

func TestADamagedFileOfUsersLocksOutOnlyItsOwn(t *testing.T) {
	o := server.Options{Htpasswd: userFile(t, "ann"), PullHtpasswd: userFile(t, "nodes")}
	r := open(t, t.TempDir(), o)
	sendAs(t, r, loader, http.MethodGet, "/v2/", http.StatusOK)
	ok(t, os.WriteFile(o.Htpasswd, []byte("hunter2\n"), 0o600))
	ok(t, os.Chtimes(o.Htpasswd, time.Time{}, time.Unix(1, 0)))
	sendAs(t, r, reader, http.MethodGet, "/v2/", http.StatusOK)
	if answer := sendAs(t, r, loader, http.MethodGet, "/v2/", http.StatusInternalServerError).Body.String(); strings.Contains(answer, "hunter2") {
		t.Errorf("the answer quotes the file: %s", answer)
	}
}
