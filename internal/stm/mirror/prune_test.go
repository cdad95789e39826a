package mirror_test

import (
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror"
)

const web = "team/web"

// history is the releases 2.9.0 and 2.10.0. They share an image, one child of an index, and a layer.
type history struct {
	*site
	oldRelease, newRelease       oci.Blob
	oldIndex, oldChild, newIndex oci.Blob
	// onlyOld is all that a prune must delete from the repository of web.
	onlyOld []oci.Blob
}

func newHistory(t *testing.T) history {
	t.Parallel()
	h := history{site: newSite(t)}
	sharedChild := h.image(web, "base", "arm")
	h.oldChild = h.image(web, "base", "old amd")
	h.oldIndex, h.newIndex = h.index(web, h.oldChild, sharedChild), h.index(web, h.image(web, "base", "new amd"), sharedChild)
	sbom := h.referrer(web, h.oldIndex, "sbom")
	h.onlyOld = []oci.Blob{
		h.oldIndex, h.oldChild, sbom, h.list(sbom), h.referrer(web, sbom, "signature of the sbom"),
		h.tag(web, h.manifest(web, nil, "signature"), names.SignatureTag(h.oldChild.Digest)),
		h.tag(web, h.manifest(web, nil, "attestation"), names.AttachmentTags(h.oldIndex.Digest)[1]),
	}
	h.tag(web, h.manifest(web, nil, "shared signature"), names.SignatureTag(sharedChild.Digest))
	pause := h.named("pause", "3.10", h.image("pause", "pause"))
	h.oldRelease = h.release("2.9.0", h.named(web, "1", h.oldIndex), pause)
	h.newRelease = h.release("2.10.0", h.named(web, "2", h.newIndex), pause)
	h.versionMap(1)
	return h
}

func (s *site) tryPlan(below string) (*mirror.PrunePlan, error) {
	return s.mirror().PlanPrune(s.t.Context(), mirror.PruneOptions{Below: semver.MustParse(below), Keys: s.keys()})
}

func (s *site) prune() *mirror.PrunePlan {
	s.t.Helper()
	plan := must(s.tryPlan("2.10.0"))(s.t)
	ok(s.t, s.mirror().Prune(s.t.Context(), plan))
	return plan
}

func (h history) wantPruned() {
	h.t.Helper()
	if i := slices.IndexFunc(h.onlyOld, func(m oci.Blob) bool { return h.has(web, m) }); i >= 0 {
		h.t.Errorf("manifest %d of the old release is still there", i)
	}
	if tags := must(h.client.Tags(h.t.Context(), names.ReleasePath))(h.t); !slices.Equal(tags, []string{"2.10.0", names.SignatureTag(h.newRelease.Digest)}) {
		h.t.Errorf("the releases' tags are %v", tags)
	}
	// The new index under two tags, its two children, and the signature of the shared one.
	if tags := must(h.client.Tags(h.t.Context(), web))(h.t); len(tags) != 5 {
		h.t.Errorf("the tags of web are %v", tags)
	}
	h.wantWhole()
}

func TestPruneAndCollectionFreeWhatThePlanSaysAndNoMore(t *testing.T) {
	onlyDistribution(t)
	h := newHistory(t)
	before := h.storedBytes()
	plan := h.prune()
	if !slices.Equal(plan.Releases, []string{"2.9.0"}) || !slices.Equal(plan.Remaining, []string{"2.10.0"}) || len(plan.Notes) > 0 {
		t.Errorf("plan = %+v", plan)
	}
	freed := must(h.registry.CollectGarbage(t.Context()))(t)
	if gone := before - h.storedBytes(); gone != plan.Bytes || freed < gone {
		t.Errorf("%d bytes are gone, the plan said %d and the collection %d", gone, plan.Bytes, freed)
	}
	h.wantPruned()
	if again := h.prune(); len(again.Manifests) > 0 {
		t.Errorf("a second prune deletes %v", again.Manifests)
	}
}

// Each run gets one delete through, so that every state in between is seen and resumed from.
func TestPruneCutOffAfterEveryDelete(t *testing.T) {
	onlyDistribution(t)
	h := newHistory(t)
	total := len(must(h.tryPlan("2.10.0"))(t).Manifests)
	for left := total; left > 0; left-- {
		plan := must(h.tryPlan("2.10.0"))(t)
		if len(plan.Manifests) != left {
			t.Fatalf("the plan has %d deletions, want %d", len(plan.Manifests), left)
		}
		deletes := 0
		h.play(refuse(http.StatusForbidden, func(r *http.Request) bool {
			if r.Method == http.MethodDelete {
				deletes++
			}
			return r.Method == http.MethodDelete && deletes > 1
		}))
		if err := h.mirror().Prune(t.Context(), plan); left > 1 {
			wantError(t, err, "run prune again")
		} else {
			ok(t, err)
		}
		if _, _, err := h.repository().Release(t.Context(), "2.9.0", h.keys()); err == nil {
			t.Fatalf("with %d deletions left, a cluster accepts the old release", left-1)
		}
	}
	h.wantPruned()
}

func TestPruneWhereAnIndexProtectsItsChildren(t *testing.T) {
	h := newHistory(t)
	indexGone, refusals := false, 0
	h.play(refuse(http.StatusPreconditionFailed, func(r *http.Request) bool {
		if r.Method != http.MethodDelete {
			return false
		}
		indexGone = indexGone || path.Base(r.URL.Path) == h.oldIndex.Digest.String()
		protected := !indexGone && path.Base(r.URL.Path) == h.oldChild.Digest.String()
		if protected {
			refusals++
		}
		return protected
	}))
	h.prune()
	h.play(nil)
	if refusals == 0 {
		t.Error("the child was not tried first")
	}
	h.wantPruned()
}

func TestPruneKeepsWhatOthersHaveTagged(t *testing.T) {
	tests := []struct {
		name, note        string
		prepare           func(history)
		index, oldRelease bool
	}{
		{"a tag on an index", "also has the tag prod", func(h history) { h.tag(web, h.oldIndex, "prod") }, true, false},
		{"a tag on a child", "also has the tag amd", func(h history) { h.tag(web, h.oldChild, "amd") }, false, false},
		{"another index", "team/web:mine lists stays", func(h history) { h.tag(web, h.list(h.oldChild), "mine") }, false, false},
		{"a tag on the release", "release 2.9.0 stays whole", func(h history) { h.tag(names.ReleasePath, h.oldRelease, "prod") }, true, true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			h := newHistory(t)
			stranger := h.tag(web, h.manifest(web, nil, "old amd", "theirs"), "theirs")
			tt.prepare(h)
			wantWords(t, strings.Join(h.prune().Notes, "\n"), tt.note)
			got := []bool{h.has(web, stranger), h.has(web, h.oldChild), h.has(web, h.oldIndex), h.has(names.ReleasePath, h.oldRelease)}
			if want := []bool{true, true, tt.index, tt.oldRelease}; !slices.Equal(got, want) {
				t.Errorf("the stranger, the child, the index and the release are there: %v, want %v", got, want)
			}
			h.wantWhole()
		})
	}
}

func TestAnUntrustedReleaseCannotHaveStrangersDeleted(t *testing.T) {
	h := newHistory(t)
	trusted, stranger := h.key, h.manifest("team/db", nil, "theirs")
	h.key = newKey(t)
	forged := h.release("1.0.0", h.named("team/db", "prod", stranger))
	h.delete(names.ReleasePath, must(h.client.Manifest(t.Context(), names.ReleasePath, names.SignatureTag(forged.Digest)))(t))
	h.key = trusted
	wantWords(t, strings.Join(h.prune().Notes, "\n"), "team/db:prod stays", "release 1.0.0 is not trusted")
	if !h.has("team/db", stranger) {
		t.Error("the stranger's image is gone")
	}
	h.wantPruned()
}

func TestPruneRefuses(t *testing.T) {
	tests := []struct {
		name, below, want string
		prepare           func(history)
	}{
		{"every release", "3.0.0", "leaves at least one", func(history) {}},
		{"an untrusted remaining release", "2.10.0", "not signed by a trusted key", func(h history) { h.key = newKey(h.t) }},
		{"a remaining release without its index", "2.10.0", "release 2.10.0: manifest team/web@", func(h history) { ok(h.t, os.Remove(h.stored(h.newIndex.Digest))) }},
		{"tags that it cannot list", "2.10.0", "list the tags of team/web", func(h history) {
			h.play(refuse(http.StatusForbidden, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "web/tags/list") }))
		}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			h := newHistory(t)
			tt.prepare(h)
			_, err := h.tryPlan(tt.below)
			wantError(t, err, tt.want)
		})
	}
}

func TestPruneRefusesAPlanThatALoadHasOvertaken(t *testing.T) {
	h := newHistory(t)
	plan := must(h.tryPlan("2.10.0"))(t)
	h.release("2.11.0", h.named(web, "1", h.oldIndex))
	wantError(t, h.mirror().Prune(t.Context(), plan), "have changed")
	h.wantWhole()
}
