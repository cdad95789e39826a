package etcdsnapshot

import (
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

func TestWithEtcd(t *testing.T) {
	etcd := startEtcd(t)
	revision := put(t, etcd, 200)
	t.Run("saves", func(t *testing.T) { testSave(t, etcd, revision) })
	t.Run("prunes", func(t *testing.T) { testPruning(t, etcd) })
	t.Run("refuses", func(t *testing.T) { testRefusals(t, etcd) })
	t.Run("finds damage", func(t *testing.T) { testDamage(t, etcd) })
}

func testSave(t *testing.T, etcd Member, revision int64) {
	s := newStore(t)
	s.Dir = filepath.Join(s.Dir, "new")
	got := must(s.Save(t.Context(), etcd, "1.34.3", noon))
	path := filepath.Join(s.Dir, "etcd-20260301T120000Z-before-v1.34.3.db")
	content := must(os.ReadFile(path))
	want := v1.EtcdSnapshot{
		Path: path, Size: int64(len(content)), SHA256: fmt.Sprintf("%x", sha256.Sum256(content)), Revision: revision, Time: metav1.NewTime(noon),
	}
	if got != want {
		t.Errorf("Save() = %+v, want %+v", got, want)
	}
	if file, dir := must(os.Stat(path)).Mode().Perm(), must(os.Stat(s.Dir)).Mode().Perm(); file != 0o600 || dir != 0o700 {
		t.Errorf("the file has mode %o and its folder %o, want 600 and 700", file, dir)
	}
}

func testPruning(t *testing.T, etcd Member) {
	s := newStore(t)
	foreign := []string{"backup.db", hosttask.SnapshotName("1.30.0", noon) + ".gz", ".backup.db.1.partial", "etcd-20269999T000000Z-before-v1.30.0.db"}
	for _, name := range foreign {
		write(t, s.Dir, name, nil)
	}
	link := hosttask.SnapshotName("1.29.0", noon)
	if err := os.Symlink("backup.db", filepath.Join(s.Dir, link)); err != nil {
		t.Fatal(err)
	}
	// Each run finds the clock an hour further back.
	var names []string
	for i, version := range []string{"1.32.1", "1.33.4", "1.34.3", "1.34.3", "1.34.3", "1.34.3"} {
		saved := must(s.Save(t.Context(), etcd, version, noon.Add(-time.Duration(i)*time.Hour)))
		names = append(names, filepath.Base(saved.Path))
	}
	wantFiles(t, s.Dir, append(foreign, link, names[1], names[2], names[5])...)
}

func testRefusals(t *testing.T, etcd Member) {
	stranger, otherCA, noCA, noKey, down := etcd, etcd, etcd, etcd, etcd
	stranger.Cert, stranger.Key = newClient(t)
	otherCA.CA, noCA.CA, noKey.Key, down.URL = stranger.Cert, stranger.Key, "", "https://"+reserve(t)
	for name, tt := range map[string]struct {
		from          Member
		headroom      uint64
		version, want string
	}{
		"a disk that would be too full":  {etcd, math.MaxUint64, "1.34.3", "make room on that disk"},
		"a client that etcd turns away":  {stranger, 0, "1.34.3", "save a snapshot of etcd at " + etcd.URL},
		"a server of another CA":         {otherCA, 0, "1.34.3", "unknown authority"},
		"a CA file without certificates": {noCA, 0, "1.34.3", "holds no certificate"},
		"no key":                         {noKey, 0, "1.34.3", "--etcd-keyfile"},
		"an etcd that is down":           {down, 0, "1.34.3", "connection refused"},
		"a path for a version":           {etcd, 0, "1/../../2", "not a Kubernetes version"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			s.Headroom = tt.headroom
			wantFailure(t, s, tt.from, tt.version, tt.want)
		})
	}
}

// wantFailure also shows that a failure costs no earlier snapshot, and that no partial file stays, old or new.
func wantFailure(t *testing.T, s Store, from Member, version, want string) {
	t.Helper()
	var earlier []string
	for i := range hosttask.MaxSnapshots {
		earlier = append(earlier, hosttask.SnapshotName("1.33.4", noon.AddDate(0, 0, -1-i)))
		write(t, s.Dir, earlier[i], nil)
	}
	write(t, s.Dir, "."+hosttask.SnapshotName("1.33.4", noon)+".1234.partial", nil)
	if _, err := s.Save(t.Context(), from, version, noon); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("Save() gave the error %v, want %q", err, want)
	}
	wantFiles(t, s.Dir, earlier...)
}
