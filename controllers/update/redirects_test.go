package update

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

func TestWhichRegistriesAHopRedirects(t *testing.T) {
	begun := []v1.HistoryEntry{{Result: v1.HopUnfinished}}
	later := []v1.HistoryEntry{begun[0], {Result: v1.HopCompleted}}
	for name, tt := range map[string]struct {
		record record.Record
		want   string
	}{
		"the first since stm install":  {record.Record{RedirectsFor: record.RedirectsOfInstall}, "quay.io"},
		"on nodes that 0.1.0 set up":   {record.Record{}, "docker.io gcr.io quay.io"},
		"in a hop that it began":       {record.Record{History: begun}, "docker.io gcr.io quay.io"},
		"after a hop of updater 0.1.0": {record.Record{History: later}, "docker.io gcr.io quay.io"},
		"after one of ours":            {record.Record{History: later, RedirectsFor: "x", Redirects: map[string]string{"ghcr.io": "ghcr.io/a:1"}}, "ghcr.io quay.io"},
	} {
		wanted := toRedirect(&tt.record, sets.New("docker.io", "gcr.io"), sets.New("docker.io", "quay.io"))
		if got := strings.Join(slices.Sorted(maps.Keys(wanted)), " "); got != tt.want || wanted["ghcr.io"] != "" {
			t.Errorf("%s: got %q, want %s, and no image of an earlier hop", name, wanted, tt.want)
		}
	}
}
