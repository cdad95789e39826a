package dashboard

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
)

const (
	cookieName = "stm-dashboard"
	policy     = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
)

// guard lets in only the browser that was given the token, and only from our own pages.
//
// A browser sends a host's cookies to every port of it, so another user's server on this machine could be handed ours.
// The cookie is therefore for a path that nobody else knows, and every page lies below that.
type guard struct{ token, root string }

func newGuard() guard { return guard{token: rand.Text(), root: "/" + strings.ToLower(rand.Text())} }

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func (g guard) knows(token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(g.token)) == 1
}

func (g guard) protect(pages http.Handler) http.Handler {
	pages = http.StripPrefix(g.root, pages)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
			"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		cookie, noCookie := r.Cookie(cookieName)
		switch {
		// A name that an attacker has pointed at loopback would make their page our origin. The port may be one that ssh forwards.
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "The dashboard answers only to a loopback address.", http.StatusForbidden)
		case foreign(r):
			http.Error(w, "The dashboard answers only to its own pages.", http.StatusForbidden)
		case r.Method == http.MethodGet && r.URL.Path == "/" && g.knows(r.URL.Query().Get("token")):
			http.SetCookie(w, &http.Cookie{Name: cookieName, Value: g.token, Path: g.root + "/", HttpOnly: true, SameSite: http.SameSiteStrictMode})
			http.Redirect(w, r, g.root+"/", http.StatusSeeOther)
		case noCookie != nil || !g.knows(cookie.Value):
			http.Error(w, "Open the address that stm dashboard has printed. It is new at each start.", http.StatusUnauthorized)
		default:
			pages.ServeHTTP(w, r)
		}
	})
}

// foreign is true for a request that another page has caused, also one on another port of this host. A change must prove that it is not.
func foreign(r *http.Request) bool {
	origin, from := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	if from != "" && from != "same-origin" && from != "none" {
		return true
	}
	return origin != "http://"+r.Host && (origin != "" || r.Method != http.MethodGet)
}
