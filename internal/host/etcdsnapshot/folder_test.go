package etcdsnapshot

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

func TestKeep(t *testing.T) {
	for _, tt := range []struct {
		name string
		// versions are newest first, and want holds indexes of them.
		versions string
		want     []int
	}{
		{"none", "", nil},
		{"few all stay", "1.34.3 1.34.3 1.34.3", []int{0, 1, 2}},
		{"the oldest goes", "1.35.0-rc.1 1.34.3 1.33.4 1.32.1", []int{0, 1, 2}},
		{"the first attempt outlasts repeats", "1.34.3 1.34.3 1.34.3 1.34.3 1.34.3", []int{0, 1, 4}},
		{"repeats do not push out the version before", "1.34.3 1.34.3 1.34.3 1.33.4", []int{0, 2, 3}},
		{"a repeat goes once it is not the newest", "1.35.0 1.34.3 1.34.3 1.33.4", []int{0, 2, 3}},
		{"a retargeted update keeps its first", "1.34.4 1.34.4 1.34.4 1.34.3 1.34.3", []int{0, 2, 4}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var paths, want []string
			for i, version := range strings.Fields(tt.versions) {
				paths = append(paths, "/snapshots/"+hosttask.SnapshotName(version, noon.Add(-time.Duration(i)*time.Minute)))
			}
			for _, i := range tt.want {
				want = append(want, paths[i])
			}
			if got := hosttask.KeepSnapshots(paths); !slices.Equal(got, want) {
				t.Errorf("Keep() = %q, want %q", got, want)
			}
		})
	}
}
