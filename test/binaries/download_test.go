package binaries

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
)

const content = "the binary"

// releases serves files as a project's download site would, and counts the downloads of /plain.
func releases(t *testing.T) (url string, downloads *atomic.Int32) {
	t.Helper()
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("PATH", "")

	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	err := files.AddFS(fstest.MapFS{"linux/README": {Data: []byte("text")}, "linux/tool": {Data: []byte(content)}})
	if err := errors.Join(err, files.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	sum := sha256.Sum256([]byte(content))
	site := http.FileServerFS(fstest.MapFS{
		"plain":        {Data: []byte(content)},
		"altered":      {Data: []byte(content + "!")},
		"plain.sha256": {Data: fmt.Appendf(nil, "%x", sum)},
		"tool.tar.gz":  {Data: archive.Bytes()},
		"SHA256SUMS":   {Data: fmt.Appendf(nil, "%x  other\n%x  tool.tar.gz\n", sum, sha256.Sum256(archive.Bytes()))},
	})
	downloads = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/torn":
			w.Header().Set("Content-Length", strconv.Itoa(len(content)))
			_, _ = w.Write([]byte(content[:3]))
			return
		case "/plain":
			downloads.Add(1)
		}
		site.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/", downloads
}

func sourceAt(site, file, checksums, member string) source {
	return source{name: "tool", version: "1.0.0", downloads: []download{{"tool", site + file, site + checksums, member}}}
}

func wantBinary(t *testing.T, s source) {
	t.Helper()
	dir, err := fetch(t.Context(), s)
	if err != nil {
		t.Error(err)
		return
	}
	binary := filepath.Join(dir, "tool")
	if got, err := os.ReadFile(binary); err != nil || string(got) != content {
		t.Errorf("the binary holds %q (%v), want %q", got, err, content)
	}
	if info, err := os.Stat(binary); err != nil || info.Mode()&0o100 == 0 {
		t.Errorf("the binary is not executable (%v)", err)
	}
}

func TestDownloadUnpacksAnArchive(t *testing.T) {
	site, _ := releases(t)
	wantBinary(t, sourceAt(site, "tool.tar.gz", "SHA256SUMS", "linux/tool"))
}

func TestConcurrentCallersShareOneDownload(t *testing.T) {
	site, downloads := releases(t)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { wantBinary(t, sourceAt(site, "plain", "plain.sha256", "")) })
	}
	callers.Wait()
	if got := downloads.Load(); got != 1 {
		t.Errorf("downloaded %d times, want once", got)
	}
}

func TestBadDownloadIsNamedAndNotCached(t *testing.T) {
	tests := []struct{ name, file, checksums, member, want string }{
		{"wrong checksum", "altered", "plain.sha256", "", "altered has the checksum"},
		{"no file", "absent", "plain.sha256", "", "absent: 404"},
		{"no checksum file", "plain", "absent.sha256", "", "absent.sha256: 404"},
		{"not in the list", "plain", "SHA256SUMS", "", "has no checksum for plain"},
		{"torn", "torn", "plain.sha256", "", "torn: unexpected EOF"},
		{"not in the archive", "tool.tar.gz", "SHA256SUMS", "linux/absent", "no such member"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			site, _ := releases(t)
			_, err := fetch(t.Context(), sourceAt(site, tt.file, tt.checksums, tt.member))
			if err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Fatalf("fetch() = %v, want an error with %q", err, tt.want)
			}
			wantBinary(t, sourceAt(site, "plain", "plain.sha256", ""))
		})
	}
}
