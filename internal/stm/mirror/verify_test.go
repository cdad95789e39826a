package mirror_test

import (
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror"
)

// wantFindings takes, in order, the words that each finding must have.
func wantFindings(t *testing.T, audit *mirror.Audit, want ...[]string) {
	t.Helper()
	if len(audit.Findings) != len(want) {
		t.Fatalf("got %d findings, want %d: %+v", len(audit.Findings), len(want), audit.Findings)
	}
	for i, f := range audit.Findings {
		wantWords(t, f.Release+f.Map+" "+f.Artifact+": "+f.Problem+"; "+f.Remedy, want[i]...)
	}
}

func TestVerifyReadsEachBlobOnceAndCountsItsProgress(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.release("2.9.0", s.named("team/web", "1", s.image("team/web", "base")))
	s.release("2.10.0", s.named("team/db", "1", s.index("team/db", s.image("team/db", "base", "db"))))
	s.versionMap(1)
	reads := 0
	s.play(func(_ http.ResponseWriter, r *http.Request) bool {
		if path.Base(r.URL.Path) == digest.FromString("base").String() && r.Header.Get("Range") == "" {
			reads++
		}
		return false
	})
	var last bundle.Progress
	audit := must(mirror.New(s.repository(), s.client, func(p bundle.Progress) { last = p }).Verify(t.Context(), s.keys(), false))(t)
	s.play(nil)
	wantFindings(t, audit)
	if reads != 1 || last.Done != audit.Bytes || last.Total != audit.Bytes || strings.Join(audit.Releases, " ") != "2.9.0 2.10.0" {
		t.Errorf("read the shared blob %d times, and ended at %+v with %+v", reads, last, audit)
	}
}

func TestVerifyReportsEveryFaultOfTheContent(t *testing.T) {
	onlyDistribution(t)
	t.Parallel()
	s := newSite(t)
	arm, web := s.image("team/db", "arm"), s.image("team/web", "rotten", "linked")
	images := []bundle.Image{
		s.named("team/web", "1", web),
		s.named("team/db", "1", s.index("team/db", arm, s.image("team/db", "linked", "rotten"))),
	}
	s.referrer("team/web", web, "sbom")
	s.release("2.9.0", images[0])
	s.release("2.10.0", images...)
	s.versionMap(1)
	s.wantWhole()

	rotten, linked := digest.FromString("rotten"), digest.FromString("linked")
	ok(t, os.WriteFile(s.stored(rotten), []byte("ROTTEN"), 0o600))
	ok(t, os.Remove(s.stored(digest.FromString("sbom"))))
	ok(t, os.RemoveAll(filepath.Join(s.dir, "docker/registry/v2/repositories/platform/team/db/_layers/sha256", linked.Encoded())))
	s.delete("team/db", arm)

	damaged := "blob " + rotten.String() + " is damaged; delete it from the registry's storage"
	oldSBOM, newSBOM := []string{"2.9.0 team/web:1: signature blob", "is missing"}, []string{"2.10.0 team/web:1: signature blob"}
	child := []string{"2.10.0 team/db:1: manifest " + arm.Digest.String() + " is missing; load the bundle again"}
	link := []string{"2.10.0 team/db:1: blob " + linked.String() + " is missing"}
	wantFindings(t, s.verify(false),
		[]string{"2.9.0 team/web:1", damaged}, oldSBOM, []string{"2.10.0 team/web:1", damaged}, newSBOM,
		child, link, []string{"2.10.0 team/db:1", damaged})
	wantFindings(t, s.verify(true), oldSBOM, newSBOM, child, link)
}

func TestVerifyChecksTheTagsOfKubeadm(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	pause := s.image("pause", "pause")
	s.release("2.10.0", s.named("etcd", "3.6", s.image("etcd", "etcd")), s.named("pause", "3.10", pause))
	s.versionMap(1)
	s.tag("etcd", s.image("etcd", "another etcd"), "3.6")
	s.delete("pause", pause)
	s.image("pause", "pause")
	wantFindings(t, s.verify(true), []string{"2.10.0 etcd:3.6", "instead of", "remove the tag"}, []string{"2.10.0 pause:3.10", "tag", "is missing"})
}

func TestVerifyJudgesEveryReleaseAndMap(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	trusted := s.key
	s.tag(names.ReleasePath, s.release("2.10.0"), "2.11.0")
	s.tag(names.ChannelPath, s.versionMap(1), "stable-2")
	s.key = newKey(t)
	s.release("2.9.0", s.named("team/web", "1", s.image("team/web", "lost")))
	s.versionMap(3)
	s.versionMap(10)
	s.key = trusted
	ok(t, os.Remove(s.stored(digest.FromString("lost"))))
	wantFindings(t, s.verify(false),
		[]string{"2.9.0 : it is not signed by a trusted key; check where"},
		[]string{"2.9.0 team/web:1", "is missing"},
		[]string{"2.11.0", "holds release 2.10.0"},
		[]string{"stable-2", "holds revision 1"},
		[]string{"stable-3", "no longer in force", "--key"},
		[]string{"stable-10", "not signed by a trusted key"})
}

func TestVerifyTakesNoEmptyPlaceForFine(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	_, err := s.mirror().Verify(t.Context(), s.keys(), false)
	wantError(t, err, "holds no release", "prefix")
	s.release("2.10.0")
	wantFindings(t, s.verify(false), []string{"no version map"})
}

func TestVerifyGoesOnPastARepositoryThatItMayNotRead(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.release("2.10.0", s.named("team/db", "1", s.image("team/db", "db")), s.named("team/web", "1", s.image("team/web", "lost")))
	s.versionMap(1)
	ok(t, os.Remove(s.stored(digest.FromString("lost"))))
	s.play(refuse(http.StatusForbidden, func(r *http.Request) bool { return strings.Contains(r.URL.Path, "team/db") }))
	wantFindings(t, s.verify(false), []string{"team/db:1", "cannot be read", "403"}, []string{"team/web:1", "is missing"})
}

func refuse(status int, which func(*http.Request) bool) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		refused := which(r)
		if refused {
			w.WriteHeader(status)
		}
		return refused
	}
}

func TestVerifyKeepsTheWordsOfTheRegistryOutOfTheRemedy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.release("2.10.0")
	s.versionMap(1)
	for status, remedy := range map[int]string{
		http.StatusForbidden:           "check the credentials",
		http.StatusInternalServerError: "check the registry's log",
	} {
		s.play(func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.HasSuffix(r.URL.Path, "/manifests/2.10.0") {
				return false
			}
			http.Error(w, `{"errors": [{"message": "quarantined; scan pending"}]}`, status)
			return true
		})
		findings := s.verify(true).Findings
		if len(findings) != 1 || !strings.HasSuffix(findings[0].Problem, "quarantined; scan pending)") || !strings.HasPrefix(findings[0].Remedy, remedy) {
			t.Errorf("status %d gave %+v, want the registry's words in the problem and the remedy %q", status, findings, remedy)
		}
	}
}
