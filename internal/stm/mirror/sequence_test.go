package mirror_test

import (
	"crypto/ecdsa"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/bundle/build"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/ocimage"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// publisher builds real bundles. Each release has one image, whose tag is the first letter of its name.
type publisher struct {
	t   *testing.T
	key *ecdsa.PrivateKey
	dir string
}

func newPublisher(s *site) publisher { return publisher{s.t, s.key, s.t.TempDir()} }

func (p publisher) build(version, image string, m versionmap.Map) *bundle.Bundle {
	layout := filepath.Join(p.dir, image)
	if _, err := os.Stat(layout); err != nil {
		ok(p.t, os.WriteFile(layout+".bin", []byte(image), 0o600))
		ok(p.t, ocimage.Write(layout, ocimage.Spec{Name: image, Binaries: map[string]string{"linux/amd64": layout + ".bin"}, Tags: []string{"1"}}))
	}
	versions := append([]byte(`{"apiVersion": "update.shturval.dev/v1", "kind": "VersionMap", `), must(json.Marshal(m))(p.t)[1:]...)
	release := fmt.Appendf(nil, `{version: %s, versionMap: versions.yaml, images: [{ref: "example.com/team/web:%.1s", from: "oci:%[2]s:1"}]}`, version, image)
	ok(p.t, os.WriteFile(filepath.Join(p.dir, "versions.yaml"), versions, 0o600))
	ok(p.t, os.WriteFile(filepath.Join(p.dir, "release.yaml"), release, 0o600))
	b := must(build.Releases(p.t.Context(), []string{filepath.Join(p.dir, "release.yaml")}, build.Options{Key: p.key}))(p.t)
	p.t.Cleanup(func() { _ = b.Close() })
	return b
}

func (s *site) load(bundles ...*bundle.Bundle) error {
	_, err := bundle.Load(s.t.Context(), bundles, bundle.LoadOptions{To: []bundle.Registry{{Location: s.location, PlainHTTP: true, Concurrency: 1}}})
	return err
}

func (s *site) tryPrune(o mirror.PruneOptions) error {
	o.Keys = s.keys()
	plan, err := s.mirror().PlanPrune(s.t.Context(), o)
	if err != nil {
		return err
	}
	return s.mirror().Prune(s.t.Context(), plan)
}

// One command runs whole before each write of the other in turn.
func TestALoadAndAPruneNeverBothSucceedOverABrokenRelease(t *testing.T) {
	if testing.Short() {
		t.Skip("it fills a mirror for each write")
	}
	t.Parallel()
	for _, tt := range []struct{ held, version, image string }{
		{"load", "1.2.0", "a"}, {"prune", "1.2.0", "a"}, {"load", "1.0.0", "a"}, {"prune", "1.0.0", "a"}, {"load", "1.2.0", "another"},
	} {
		t.Run(fmt.Sprint(tt), func(t *testing.T) {
			t.Parallel()
			root := newSite(t)
			p, m := newPublisher(root), versionmap.Map{Channel: "stable", Revision: 1, Releases: entries("1.0.0", "1.1.0", "1.2.0", "1.3.0")}
			before := []*bundle.Bundle{p.build("1.0.0", "a", m), p.build("1.1.0", "b", m)}
			// With 1.3.0 beside it, a load of the old release has something to write.
			loaded := []*bundle.Bundle{p.build(tt.version, tt.image, m), p.build("1.3.0", "c", m)}
			for at, reached := 1, true; reached; at++ {
				free := root.at(fmt.Sprint("p", at))
				held := &site{t: t, key: root.key, location: strings.Replace(root.location, "platform", fmt.Sprint("p", at), 1)}
				held.client = must(registry.New(registry.Options{Location: held.location, PlainHTTP: true}))(t)
				ok(t, free.load(before...))
				commands := map[string]func(*site) error{
					"load":  func(s *site) error { return s.load(loaded...) },
					"prune": func(s *site) error { return s.tryPrune(below("1.1.0")) },
				}
				var otherErr error
				writes := 0
				root.play(func(_ http.ResponseWriter, r *http.Request) bool {
					if r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/manifests/") {
						if writes++; writes == at {
							otherErr = commands[map[string]string{"load": "prune", "prune": "load"}[tt.held]](free)
						}
					}
					return false
				})
				err := commands[tt.held](held)
				root.play(nil)
				if err = errors.Join(err, otherErr); err != nil {
					wantWords(t, err.Error(), "again")
					ok(t, errors.Join(free.load(loaded...), free.tryPrune(below("1.1.0"))))
				}
				if free.wantWhole(); writes >= at && tt.version != "1.0.0" {
					must(free.client.Manifest(t.Context(), web, "a"))(t)
				}
				if reached = writes >= at; !reached && at < 4 {
					t.Errorf("the %s made only %d writes", tt.held, writes)
				}
			}
		})
	}
}

// offers lists what a cluster on each release in the mirror could reach, as "CHANNEL FROM TO", and each channel that has a release to give.
func (s *site) offers() sets.Set[string] {
	found, present := sets.New[string](), must(s.repository().Versions(s.t.Context()))(s.t)
	for _, name := range []string{"stable", "lts"} {
		catalog, err := channel.Open(s.t.Context(), channel.Source{Repository: s.repository(), Channel: name, Keys: s.keys()})
		if errors.Is(err, channel.ErrNoMap) {
			continue
		}
		ok(s.t, err)
		for _, from := range catalog.Map().Releases {
			if !slices.Contains(present, from.Version) {
				continue
			} else if from.Withdrawn == "" {
				found.Insert(name)
			}
			for _, offer := range must(catalog.Offers(s.t.Context(), channel.Position{Installed: from.Version}))(s.t) {
				if offer.Err == nil {
					found.Insert(name + " " + from.Version + " " + offer.Version)
				}
			}
		}
	}
	return found
}

func TestAnySequenceOfLoadsWithdrawalsAndPrunesLeavesAWholeMirror(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes some sixty loads")
	}
	t.Parallel()
	versions := []string{"1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0"}
	version, lines := rapid.SampledFrom(versions), map[string][]string{"stable": versions, "lts": versions[:3]}
	images := map[string]string{"1.0.0": "a1", "1.1.0": "b", "1.2.0": "c", "1.3.0": "a2", "1.4.0": "c"}
	type step struct {
		kind, channel, version string
	}
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		return step{
			rapid.SampledFrom([]string{"load", "prune", "load", "withdraw", "load", "prune", "tag"}).Draw(t, "kind"),
			rapid.SampledFrom([]string{"stable", "stable", "lts"}).Draw(t, "channel"), version.Draw(t, "version"),
		}
	}), 8, 14)
	pruned := 0
	for seed := range *sequences {
		s := newSite(t)
		p, maps, sequence := newPublisher(s), map[string]*versionmap.Map{}, steps.Example(seed)
		for name, line := range lines {
			maps[name] = &versionmap.Map{Channel: name, Revision: 1, Releases: entries(line...)}
			for i := 1; i < len(line); i++ {
				maps[name].Releases[i].From = strings.Join(line[max(0, i-1-(seed+i)%2):i], " || ")
			}
		}
		load := func(m *versionmap.Map, version string) {
			ok(t, s.load(p.build(version, images[version], *m)))
		}
		load(maps["stable"], versions[seed%2])
		for n, step := range sequence {
			m := maps[step.channel]
			entry := &m.Releases[slices.Index(versions, step.version)%len(m.Releases)]
			switch step.kind {
			case "withdraw":
				entry.Withdrawn, m.Revision = "bad", m.Revision+1
				fallthrough
			case "load":
				load(m, entry.Version)
			case "tag":
				if release, err := s.client.Manifest(t.Context(), names.ReleasePath, step.version); err == nil {
					s.tag(names.ReleasePath, release, "production")
				}
			case "prune":
				before, had := s.offers(), must(s.repository().Versions(t.Context()))(t)
				if err := s.tryPrune(below(step.version)); err != nil {
					wantError(t, err, "leaves at least one")
				}
				after, kept := s.offers(), must(s.repository().Versions(t.Context()))(t)
				pruned += len(had) - len(kept)
				for offer := range before.Difference(after) {
					if sets.New(kept...).HasAll(strings.Fields(offer)[1:]...) {
						t.Errorf("the prune has cost %q", offer)
					}
				}
				must(s.registry.CollectGarbage(t.Context()))(t)
				s.wantWhole()
				for _, version := range kept {
					must(s.client.Manifest(t.Context(), web, images[version][:1]))(t)
				}
			}
			if t.Failed() {
				t.Fatalf("seed %d fails after %+v", seed, sequence[:n+1])
			}
		}
		s.wantWhole()
	}
	if pruned == 0 {
		t.Error("no release was ever pruned")
	}
}

var sequences = flag.Int("sequences", 8, "how many sequences of loads, withdrawals and prunes to try")
