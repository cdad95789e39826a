package bundle_test

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
)

// Each load reads the free tag before either writes it, and the first has ended before the second writes.
func TestTwoLoadsUnderTwoKeysKeepBothSignatures(t *testing.T) {
	t.Parallel()
	for _, repository := range []string{"release", "channel"} {
		p, m := newPublisher(t), newMirror(t)
		first, firstKeys := p.build(), p.keys()
		p.key = newKey(t)
		second := p.build()
		var held atomic.Bool
		m.play(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".sig") && strings.Contains(r.URL.Path, "/"+repository+"/") && held.CompareAndSwap(false, true) {
				if err := m.tryLoad(first); err != nil {
					t.Error(err)
				}
			}
			return false
		})
		m.load(second)
		ok(t, errors.Join(m.complete(firstKeys), m.complete(p.keys())))
	}
}

func TestTwoDigestsForATagOfKubeadmAreRefused(t *testing.T) {
	t.Parallel()
	p, m := withKubernetes(t, standIns(t, "1.34.3"), proxyImage), newMirror(t)
	p.edit("versions.yaml", "1.33.4", "1.34.3")
	first := p.build()
	p.edit("release.yaml", "version: 2.15.0", "version: 2.14.0")
	p.images("a rebuilt binary")
	second := p.build()
	wantError(t, m.tryLoad(first, second), nil, "kube-proxy:v1.34.3", "release 2.14.0", "release 2.15.0", "ask the publisher")
	m.load(first)
	m.written()
	wantError(t, m.tryLoad(second), nil, "kube-proxy:v1.34.3", "in release 2.15.0", "load 2.14.0 under another prefix")
	if writes := m.written(); len(writes) > 0 {
		t.Errorf("the refused load wrote %v", writes)
	}

	ok(t, m.client.DeleteManifest(t.Context(), "shturval/release", contents(t, first).Releases[0].Digest))
	wantError(t, m.tryLoad(second), nil, "no release there has that image, so remove the tag")
	ok(t, m.client.DeleteManifest(t.Context(), "kube-proxy", contents(t, first).Releases[0].Kubernetes.Images[0].Digest))
	m.load(second)
}

func TestLoadSaysWhyNoClusterIsOfferedItsRelease(t *testing.T) {
	t.Parallel()
	const listed = `  - {version: 2.15.0, kubernetes: 1.34.3, from: "2.14.0"}`
	for name, tt := range map[string]struct {
		entry, revision string
		foreign         bool
		want            string
	}{
		"a later map lists it":  {listed, "10", false, ""},
		"an earlier map":        {"", "8", false, ""},
		"a later map lacks it":  {"", "10", false, "stable-10, does not list release 2.15.0"},
		"a withdrawal":          {strings.Replace(listed, "}", ", withdrawn: it leaks}", 1), "10", false, "has withdrawn release 2.15.0 (it leaks)"},
		"a foreign map":         {listed, "99", true, "--map stable-99"},
		"the channel was taken": {"", "8", true, "stable-9 takes the place of stable-8"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, m := newPublisher(t), newMirror(t)
			file, keys := p.build(), p.keys()
			p.edit("release.yaml", "version: 2.15.0", "version: 2.14.0")
			p.edit("versions.yaml", listed, tt.entry)
			if p.edit("versions.yaml", "revision: 9", "revision: "+tt.revision); tt.foreign {
				p.key = newKey(t)
			}
			m.load(p.build())
			transfer := must(tryLoad(t, bundle.LoadOptions{To: []bundle.Registry{m.Registry}, Keys: keys}, file))(t).Registries[0]
			if wantWarning(t, transfer, tt.want); (tt.want == "") != (len(transfer.Warnings) == 0) {
				t.Errorf("the warnings are %q", transfer.Warnings)
			}
		})
	}
}
