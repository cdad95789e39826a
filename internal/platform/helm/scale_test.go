package helm

import (
	"testing"

	"k8s.io/utils/ptr"
)

func TestWhichCountOfReplicasStays(t *testing.T) {
	n := ptr.To[int64]
	for _, tt := range []struct {
		name string
		count
		stays bool
	}{
		{"scaled up", count{live: 3, wanted: n(1), stored: []int64{1}, byOthers: true}, true},
		{"scaled to zero", count{live: 0, wanted: n(2), stored: []int64{1}, byOthers: true}, true},
		{"kept by an earlier upgrade", count{live: 3, wanted: n(1), stored: []int64{1}, byHelm: true}, true},
		{"the chart's, and raised", count{live: 1, wanted: n(2), stored: []int64{1}, byHelm: true}, false},
		{"the chart's, and cut", count{live: 3, wanted: n(2), stored: []int64{3}, byHelm: true}, false},
		{"set by a failed revision", count{live: 2, wanted: n(4), stored: []int64{1, 2}, byHelm: true}, false},
		{"scaled back to the chart's, and raised", count{live: 1, wanted: n(2), stored: []int64{1}, byOthers: true}, false},
		{"both a person's and the chart's, and cut", count{live: 3, wanted: n(1), stored: []int64{3}, byOthers: true}, true},
		{"the default, and newly set", count{live: 1, wanted: n(2)}, false},
		{"an autoscaler's, and newly set", count{live: 5, wanted: n(2), byOthers: true}, true},
		{"an autoscaler's, and never set", count{live: 5, byOthers: true, builtIn: true}, false},
		{"the default, and never set", count{live: 1, byHelm: true, builtIn: true}, false},
		{"a workload's, and no longer set", count{live: 3, stored: []int64{3}, builtIn: true}, true},
		{"a custom resource's, and no longer set", count{live: 3, stored: []int64{3}, byHelm: true}, false},
	} {
		if got := tt.count.stays(); got != tt.stays {
			t.Errorf("%s: stays = %t", tt.name, got)
		}
	}
}
