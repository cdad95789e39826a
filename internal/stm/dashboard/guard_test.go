package dashboard

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestGuard(t *testing.T) {
	const host, own = "127.0.0.1:8080", "http://127.0.0.1:8080"
	g := newGuard()
	cookie := cookieName + "=" + g.token
	for _, tt := range []struct {
		name, method, host, path, cookie, origin, site string
		want                                           int
	}{
		{"the printed address", http.MethodGet, host, "/?token=" + g.token, "", "", "none", http.StatusSeeOther},
		{"through a forwarded port", http.MethodGet, "localhost:9000", "/?token=" + g.token, "", "", "none", http.StatusSeeOther},
		{"a page", http.MethodGet, "[::1]:8080", g.root + "/", cookie, "", "same-origin", http.StatusNoContent},
		{"a change", http.MethodPost, host, g.root + "/pause", cookie, own, "same-origin", http.StatusNoContent},
		{"no token", http.MethodGet, host, "/", "", "", "", http.StatusUnauthorized},
		{"an empty token", http.MethodGet, host, "/?token=", cookieName + "=", "", "", http.StatusUnauthorized},
		{"the token in place of the cookie", http.MethodPost, host, g.root + "/pause?token=" + g.token, "", own, "", http.StatusUnauthorized},
		{"a name that points to loopback", http.MethodGet, "example.com:8080", "/?token=" + g.token, cookie, "", "", http.StatusForbidden},
		{"a name that starts like it", http.MethodGet, "127.0.0.1.example.com", g.root + "/", cookie, "", "", http.StatusForbidden},
		{"a change from another port", http.MethodPost, host, g.root + "/pause", cookie, "http://127.0.0.1:9999", "", http.StatusForbidden},
		{"a change without an origin", http.MethodPost, host, g.root + "/pause", cookie, "", "", http.StatusForbidden},
		{"a change from a sandboxed frame", http.MethodPost, host, g.root + "/pause", cookie, "null", "", http.StatusForbidden},
		{"an image on another port's page", http.MethodGet, host, g.root + "/plan", cookie, "", "same-site", http.StatusForbidden},
	} {
		r, w := httptest.NewRequestWithContext(t.Context(), tt.method, "http://"+tt.host+tt.path, nil), httptest.NewRecorder()
		r.Header = http.Header{"Cookie": {tt.cookie}, "Origin": {tt.origin}, "Sec-Fetch-Site": {tt.site}}
		g.protect(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })).ServeHTTP(w, r)
		if w.Code != tt.want || !strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: %d, want %d; the headers are %v", tt.name, w.Code, tt.want, w.Header())
		}
		if tt.want != http.StatusSeeOther && strings.Contains(w.Body.String()+w.Header().Get("Location"), g.root) {
			t.Errorf("%s: the answer gives the path away", tt.name)
		}
	}
}
