package mirror_test

import (
	"cmp"
	"crypto/ecdsa"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// line has the releases 1.0.0 to 1.3.0, each with an image of its own, and each the only way to the next.
type line struct {
	*site
	releases, images map[string]oci.Blob
}

var lineVersions = []string{"1.0.0", "1.1.0", "1.2.0", "1.3.0"}

func entries(versions ...string) (list []versionmap.Release) {
	for _, version := range versions {
		list = append(list, versionmap.Release{Version: version})
	}
	return list
}

func newLine(t *testing.T) line {
	t.Parallel()
	l := line{newSite(t), map[string]oci.Blob{}, map[string]oci.Blob{}}
	for _, version := range lineVersions {
		l.images[version] = l.image(web, version)
		l.releases[version] = l.release(version, l.named(web, version, l.images[version]))
	}
	l.channel("stable", 1, entries(lineVersions...)...)
	return l
}

func (s *site) pruneWith(o mirror.PruneOptions) *mirror.PrunePlan {
	s.t.Helper()
	o.Keys = s.keys()
	plan := must(s.mirror().PlanPrune(s.t.Context(), o))(s.t)
	ok(s.t, s.mirror().Prune(s.t.Context(), plan))
	return plan
}

func below(version string) mirror.PruneOptions {
	return mirror.PruneOptions{Below: semver.MustParse(version)}
}

func TestPruneKeepsTheReleasesThatAreNeeded(t *testing.T) {
	type options = mirror.PruneOptions
	withdrawn := func(version string) (list []versionmap.Release) {
		list = entries(lineVersions...)
		list[slices.Index(lineVersions, version)].Withdrawn = "bad"
		return list
	}
	for name, tt := range map[string]struct {
		prepare       func(line, *options)
		removed, note string
	}{
		"nothing": {func(line, *options) {}, "1.0.0 1.1.0 1.2.0", ""},
		"a channel that ends earlier": {func(l line, _ *options) {
			l.channel("lts", 1, entries("1.2.0")...)
		}, "1.0.0 1.1.0", "release 1.2.0 stays whole, as channel lts offers nothing after 1.2.0"},
		"a channel whose newer releases are not loaded": {func(l line, _ *options) {
			l.channel("lts", 1, entries("1.1.0", "1.2.0", "1.4.0")...)
		}, "1.0.0", "channel lts"},
		"a channel whose newest release is withdrawn": {func(l line, _ *options) {
			l.channel("stable", 2, withdrawn("1.3.0")...)
		}, "", "--below 1.2.0 prunes that channel"},
		"a foreign map hides ours": {func(l line, _ *options) {
			l.channel("lts", 1, entries("1.2.0")...)
			l.site.at("platform").signedBy(newKey(l.t)).channel("lts", 9, entries("9.0.0")...)
		}, "1.0.0 1.1.0", "channel lts"},
		"the stops of a tagged release": {func(l line, _ *options) {
			l.tag(names.ReleasePath, l.releases["1.1.0"], "production")
		}, "1.0.0", "release 1.2.0 stays whole, as the route from 1.1.0 to 1.3.0 in channel stable goes through it"},
		"no stop that the route skips": {func(l line, _ *options) {
			l.tag(names.ReleasePath, l.releases["1.0.0"], "production")
			l.channel("stable", 2, append(withdrawn("1.1.0")[:2], versionmap.Release{Version: "1.2.0", From: "<1.2.0"}, versionmap.Release{Version: "1.3.0"})...)
		}, "1.1.0", "release 1.2.0 stays whole"},
		"the stops to a release that is yet to come": {func(l line, o *options) {
			l.channel("next", 1, append(entries("1.0.0", "1.1.0"), versionmap.Release{Version: "1.3.0", From: "1.0.0"}, versionmap.Release{Version: "2.0.0", From: "1.1.0"})...)
			l.channel("stable", 2, entries("1.3.0")...)
			o.Clusters = []mirror.Cluster{{Name: "prod", Installed: "1.0.0"}}
		}, "1.2.0", "the route from 1.0.0 to 2.0.0 in channel next"},
		"a cluster": {func(_ line, o *options) {
			o.Clusters = []mirror.Cluster{{Name: "prod", Installed: "1.1.0"}}
		}, "1.0.0", "release 1.1.0 stays whole, as cluster prod runs it"},
		"a cluster whose own release is gone": {func(l line, o *options) {
			l.channel("stable", 2, entries("0.9.0", "1.2.0", "1.3.0")...)
			o.Clusters = []mirror.Cluster{{Name: "prod", Installed: "0.9.0"}}
		}, "1.0.0 1.1.0", "the route from 0.9.0"},
		"the release of a cluster's nodes": {func(_ line, o *options) {
			o.Clusters = []mirror.Cluster{{Name: "prod", Installed: "1.3.0", Needs: []string{"1.2.0"}}}
		}, "1.0.0 1.1.0", "cluster prod needs it"},
		"no stop that is named": {func(_ line, o *options) {
			*o = options{Releases: []string{"1.1.0"}}
		}, "1.1.0", "a cluster on 1.0.0 has no way past it"},
		"but not the newest, if it is named": {func(_ line, o *options) { *o = options{Releases: []string{"1.3.0"}} }, "1.3.0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			l, o := newLine(t), below("1.3.0")
			tt.prepare(l, &o)
			plan := l.pruneWith(o)
			if wantWords(t, strings.Join(plan.Notes, "\n"), tt.note); strings.Join(plan.Releases, " ") != tt.removed {
				t.Errorf("the plan removes %v, want %s", plan.Releases, tt.removed)
			}
			for _, version := range lineVersions {
				if gone := strings.Contains(tt.removed, version); l.has(names.ReleasePath, l.releases[version]) == gone || l.has(web, l.images[version]) == gone {
					t.Errorf("release %s and its image should be gone: %t", version, gone)
				}
			}
		})
	}
}

func (s *site) signedBy(key *ecdsa.PrivateKey) *site {
	s.key = key
	return s
}

func TestPruneKeepsTheImagesThatAreNeeded(t *testing.T) {
	runs := func(image string) func(line, *mirror.PruneOptions) {
		return func(l line, o *mirror.PruneOptions) {
			o.Clusters = []mirror.Cluster{{Name: "prod", Installed: "1.3.0", Images: sets.New(cmp.Or(image, l.images["1.0.0"].Digest.String()))}}
		}
	}
	shares := func(prefix, path string) func(line, *mirror.PruneOptions) {
		return func(l line, _ *mirror.PruneOptions) {
			other := l.at(prefix).signedBy(newKey(l.t))
			image := other.named(path, "1.0.0", l.images["1.0.0"])
			other.release("5.0.0", image)
		}
	}
	for name, tt := range map[string]struct {
		prepare func(line, *mirror.PruneOptions)
		note    string
	}{
		"a tag that a later release names": {func(l line, _ *mirror.PruneOptions) {
			rebuilt := l.named(web, "rebuilt", l.image(web, "rebuilt"))
			rebuilt.Tag = "1.0.0"
			l.release("1.4.0", rebuilt)
		}, "team/web:1.0.0 stays, as release 1.4.0 names the tag 1.0.0"},
		"another publisher's old release": {func(l line, _ *mirror.PruneOptions) {
			l.at("platform").signedBy(newKey(l.t)).release("0.1.0", l.named(web, "1.0.0", l.images["1.0.0"]))
		}, "release 0.1.0 stays whole, as none of the keys has signed it"},
		"another publisher's new release": {func(l line, _ *mirror.PruneOptions) {
			l.at("platform").signedBy(newKey(l.t)).release("7.0.0", l.named(web, "1.0.0", l.images["1.0.0"]))
		}, ""},
		"a mirror below":            {shares("platform/team", "web"), "/platform/team needs it"},
		"a mirror above":            {shares("", "platform/team/web"), "team/web:1.0.0 stays, as the mirror 127.0.0.1"},
		"a pod, by digest":          {runs(""), "cluster prod has that image"},
		"a pod, from the mirror":    {runs("platform/team/web:1.0.0"), "cluster prod"},
		"a pod, through a redirect": {runs("team/web:1.0.0"), "cluster prod"},
	} {
		t.Run(name, func(t *testing.T) {
			l, o := newLine(t), below("1.3.0")
			tt.prepare(l, &o)
			wantWords(t, strings.Join(l.pruneWith(o).Notes, "\n"), tt.note)
			if kept, _ := l.client.Manifest(t.Context(), web, "1.0.0"); kept.Digest != l.images["1.0.0"].Digest {
				t.Error("the image is gone")
			}
			if l.has(names.ReleasePath, l.releases["1.0.0"]) || l.has(web, l.images["1.1.0"]) {
				t.Error("more than that image has stayed")
			}
		})
	}
}

func TestPruneKeepsEveryPauseImage(t *testing.T) {
	l := newLine(t)
	child, etcd := l.image("pause", "amd"), l.image("etcd", "old")
	index := l.index("pause", child)
	l.release("0.9.0", l.named("pause", "3.9", index), l.named("etcd", "3.5", etcd))
	wantWords(t, strings.Join(l.pruneWith(below("1.0.0")).Notes, "\n"), "pause:3.9 stays", "sandbox image")
	if !l.has("pause", index) || !l.has("pause", child) || l.has("etcd", etcd) {
		t.Error("want pause with its child, and no etcd")
	}
}

func TestTheRemedyForAForeignMapWorks(t *testing.T) {
	l := newLine(t)
	other := l.at("platform").signedBy(newKey(t))
	other.release("9.0.0", other.named("vendor/db", "1", other.image("vendor/db", "db")))
	other.channel("stable", 99, entries("9.0.0")...)
	_, _, err := l.repository().Map(t.Context(), "stable", l.keys())
	wantError(t, err, "stm mirror prune "+l.location+" --map stable-99")
	_, err = l.mirror().PlanPrune(t.Context(), mirror.PruneOptions{Maps: []string{"stable-98"}, Keys: l.keys()})
	wantError(t, err, "has no version map stable-98")

	plan := l.pruneWith(mirror.PruneOptions{Maps: []string{"stable-99"}, Releases: []string{"9.0.0"}})
	if !slices.Equal(plan.Maps, []string{"stable-99"}) || !slices.Equal(plan.Remaining, lineVersions) {
		t.Errorf("plan = %+v", plan)
	}
	l.wantWhole()
	wantWords(t, strings.Join(l.pruneWith(mirror.PruneOptions{Maps: []string{"stable-1"}}).Notes, "\n"), "stable-1 is in force and signed")
}

func TestAPruneThatIsCutOffBetweenTwoSignaturesIsFinished(t *testing.T) {
	l := newLine(t)
	signed := names.SignatureTag(l.releases["1.0.0"].Digest)
	other := l.manifest(names.ReleasePath, nil, "the signature of another key")
	l.tag(names.ReleasePath, other, names.CopyTag(signed, other.Digest))
	l.delete(names.ReleasePath, must(l.client.Manifest(t.Context(), names.ReleasePath, signed))(t))
	if l.pruneWith(below("1.1.0")); l.has(names.ReleasePath, other) || l.has(web, l.images["1.0.0"]) {
		t.Error("a part of the release has stayed")
	}
	l.wantWhole()
}

func TestPruneSaysWhereItCouldNotLookForAMirror(t *testing.T) {
	l := newLine(t)
	l.play(refuse(http.StatusForbidden, func(r *http.Request) bool {
		return strings.Contains(r.URL.Path, "shturval/release/") && !strings.HasPrefix(r.URL.Path, "/v2/platform/shturval/release/")
	}))
	wantWords(t, strings.Join(l.pruneWith(below("1.1.0")).Notes, "\n"), "whether there is another mirror at "+path.Dir(l.location)+", "+l.location+"/team;")
}
