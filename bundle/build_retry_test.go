package bundle_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"
)

// flaky answers the first request for each file with a fault.
func (p *publisher) flaky(fault func(w http.ResponseWriter, name string, data []byte)) string {
	var seen sync.Map
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := os.ReadFile(p.path(r.URL.Path))
		if _, again := seen.LoadOrStore(r.URL.Path, true); again {
			_, _ = w.Write(data)
		} else {
			fault(w, r.URL.Path, data)
		}
	}))
	p.t.Cleanup(site.Close)
	p.options.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw})
	return site.URL
}

func TestDownloadsOfABuildAreRetried(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(http.ResponseWriter, string, []byte){
		"503":   func(w http.ResponseWriter, _ string, _ []byte) { w.WriteHeader(http.StatusServiceUnavailable) },
		"reset": func(http.ResponseWriter, string, []byte) { panic(http.ErrAbortHandler) },
		"cut off": func(w http.ResponseWriter, _ string, data []byte) {
			w.Header().Set("Content-Length", fmt.Sprint(len(data)))
			_, _ = w.Write(data[:len(data)/2])
		},
		"a bad byte": func(w http.ResponseWriter, name string, data []byte) {
			if !strings.HasSuffix(name, ".yaml") {
				data[len(data)/2] ^= 1
			}
			_, _ = w.Write(data)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newChartSite(t)
			site := s.flaky(fault)
			for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
				data := read(t, filepath.Join(standIns(t, "1.34.3"), name))
				s.write("bin/"+name, string(data))
				s.write("bin/"+name+".sha256", digest.FromBytes(data).Encoded())
			}
			s.edit("release.yaml", "./web", site+"/stable/web:1.9.0")
			s.edit("release.yaml", "services:", fmt.Sprintf("kubernetes: {version: 1.34.3, programs: {%s: %q}, images: [%s]}\nservices:", platform, site+"/bin", proxyImage))
			s.build()
		})
	}
}
