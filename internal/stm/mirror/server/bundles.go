package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// OpenBundles serves a layout read-only below a prefix, which may be empty. It tells damage what it finds wrong with a bundle.
func OpenBundles(layout *bundle.Layout, prefix string, o Options, damage func(error)) (*Registry, error) {
	users, err := openUsers(o)
	if err != nil {
		return nil, err
	}
	return &Registry{readOnly: true, users: users, handler: bundles{layout, prefix, damage}, release: func() error { return nil }}, nil
}

// bundles is the pulling half of the distribution API. distribution's own handlers would need a storage driver that imitates its folders.
type bundles struct {
	*bundle.Layout
	prefix string
	damage func(error)
}

var route = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|tags)/([^/]+)$`)

func (b bundles) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	parts := route.FindStringSubmatch(req.URL.Path)
	var refusal error
	switch {
	case req.Method != http.MethodGet && req.Method != http.MethodHead:
		refusal = errcode.ErrorCodeUnsupported.WithMessage("this mirror serves bundles, and is read-only")
	case req.URL.Path == "/v2/" || req.URL.Path == "/v2":
		writeJSON(w, struct{}{})
	case req.URL.Path == "/v2/_catalog":
		b.serveCatalog(w, req)
	case parts == nil:
		http.NotFound(w, req)
	default:
		refusal = b.serveRepository(w, req, parts[1], parts[2], parts[3])
	}
	if refusal != nil {
		_ = errcode.ServeJSON(w, refusal) // The client has gone.
	}
}

func (b bundles) serveRepository(w http.ResponseWriter, req *http.Request, repository, kind, name string) (refusal error) {
	path, below := strings.CutPrefix(repository, strings.TrimPrefix(b.prefix+"/", "/"))
	switch {
	case below && kind == "manifests":
		mediaType, data, found := b.Manifest(path, name)
		if !found {
			return errcode.ErrorCodeManifestUnknown
		}
		describe(w, mediaType, digest.FromBytes(data))
		http.ServeContent(w, req, "", time.Time{}, bytes.NewReader(data))
	case below && kind == "blobs":
		blob, found := b.Blob(path, digest.Digest(name))
		if !found {
			return errcode.ErrorCodeBlobUnknown
		}
		describe(w, "application/octet-stream", digest.Digest(name))
		b.serveBlob(w, req, blob)
	case below && name == "list" && len(b.Tags(path)) > 0:
		writeJSON(w, struct {
			Name string   `json:"name"`
			Tags []string `json:"tags"`
		}{repository, page(w, req, b.Tags(path))})
	default:
		return errcode.ErrorCodeNameUnknown
	}
	return nil
}

// serveBlob checks a whole blob as it goes, so that the log can name a damaged file. A client checks what it gets in parts.
func (b bundles) serveBlob(w http.ResponseWriter, req *http.Request, blob bundle.LaidOutBlob) {
	if req.Method == http.MethodHead || req.Header.Get("Range") != "" {
		http.ServeContent(w, req, "", time.Time{}, blob.Unchecked())
		return
	}
	w.Header().Set("Accept-Ranges", "bytes")
	w.Header().Set("Content-Length", strconv.FormatInt(blob.Unchecked().Size(), 10))
	if err := blob.Copy(req.Context(), w); errors.Is(err, oci.ErrCorrupt) || errors.As(err, new(*fs.PathError)) {
		b.damage(err)
	}
}

func (b bundles) serveCatalog(w http.ResponseWriter, req *http.Request) {
	repositories := b.Repositories()
	for i := range repositories {
		repositories[i] = path.Join(b.prefix, repositories[i])
	}
	writeJSON(w, map[string][]string{"repositories": page(w, req, repositories)})
}

// page takes the part of a sorted list that the request asks for, and links to the next.
func page(w http.ResponseWriter, req *http.Request, all []string) []string {
	query := req.URL.Query()
	rest := slices.DeleteFunc(all, func(name string) bool { return name <= query.Get("last") })
	n, err := strconv.Atoi(query.Get("n"))
	if err != nil || n < 0 || n >= len(rest) {
		return rest
	}
	if n > 0 {
		query.Set("last", rest[n-1])
		w.Header().Set("Link", fmt.Sprintf(`<%s?%s>; rel="next"`, req.URL.EscapedPath(), query.Encode()))
	}
	return rest[:n]
}

func describe(w http.ResponseWriter, mediaType string, d digest.Digest) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Docker-Content-Digest", d.String())
	w.Header().Set("ETag", strconv.Quote(d.String()))
}

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // The client has gone.
}
