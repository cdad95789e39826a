package server

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/distribution/distribution/v3/registry/auth"
	_ "github.com/distribution/distribution/v3/registry/auth/htpasswd" // registers "htpasswd"
	"golang.org/x/crypto/bcrypt"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// group is the users of one file. distribution reads that again when it has changed.
type group struct {
	auth.AccessController
	writes bool
}

// users is empty for anonymous access. Those who only read come first, so a name in both files gets the lesser permission.
type users []group

func openUsers(o Options) (all users, err error) {
	var seen []string
	for _, file := range []struct {
		path   string
		writes bool
	}{{o.PullHtpasswd, false}, {o.Htpasswd, true}} {
		if file.path == "" {
			continue
		}
		names, err := readHtpasswd(file.path)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(names, func(name string) bool { return slices.Contains(seen, name) }); i >= 0 {
			return nil, fmt.Errorf("user %q is in both %s and %s; give the cluster a user of its own", names[i], o.Htpasswd, o.PullHtpasswd)
		}
		controller, err := auth.GetAccessController("htpasswd", map[string]any{"realm": "stm mirror", "path": file.path})
		if err != nil {
			return nil, fmt.Errorf("read the users of %s: %w", file.path, err)
		}
		all, seen = append(all, group{controller, file.writes}), names
	}
	return all, nil
}

// admit answers a request itself if it may not go on.
func (all users) admit(w http.ResponseWriter, req *http.Request) bool {
	refusal := all.refusal(w, req)
	if refusal != nil {
		w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
		_ = errcode.ServeJSON(w, refusal) // The client has gone.
	}
	return refusal == nil
}

func (all users) refusal(w http.ResponseWriter, req *http.Request) (refusal error) {
	var challenge auth.Challenge
	for _, g := range all {
		switch _, err := g.Authorized(req); {
		case err == nil && (g.writes || req.Method == http.MethodGet || req.Method == http.MethodHead):
			return nil
		case err == nil:
			return errcode.ErrorCodeDenied.WithMessage("this user can only read")
		case !errors.As(err, &challenge):
			// The parser quotes the line, which may be a plain password.
			refusal = errcode.ErrorCodeUnknown.WithMessage("a file of users is missing or damaged")
		}
	}
	if refusal != nil || challenge == nil {
		return refusal
	}
	challenge.SetHeaders(req, w)
	return errcode.ErrorCodeUnauthorized.WithDetail(nil)
}

// readHtpasswd returns the users' names, and refuses a file that would lock them out. distribution reads it only at the first
// login, and makes one up if it is missing. No message quotes a line, as it may be a plain password.
func readHtpasswd(path string) (names []string, err error) {
	data, err := safetext.ReadFile(path, safetext.MaxTextSize)
	if err != nil {
		return nil, fmt.Errorf("read the users: %w; make the file with htpasswd -cB FILE USER", err)
	}
	if !bytes.Equal(data, safetext.WithoutBOM(data)) {
		return nil, fmt.Errorf("%s has a byte order mark; save it as UTF-8 without one", path)
	}
	for i, line := range strings.Split(string(data), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		user, hash, _ := strings.Cut(line, ":")
		if _, err := bcrypt.Cost([]byte(hash)); err != nil || user == "" {
			return nil, fmt.Errorf("%s, line %d: not a user with a bcrypt hash; write it with htpasswd -B", path, i+1)
		}
		names = append(names, user)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s names no user; add one with htpasswd -B", path)
	}
	return names, nil
}
