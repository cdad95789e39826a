package authoring

import (
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

func TestBaselineHoldsAMovingTagAtWhatRuns(t *testing.T) {
	const db = "quay.io/op/db"
	one, other := "@sha256:"+strings.Repeat("1", 64), "@sha256:"+strings.Repeat("2", 64)
	for _, tt := range []struct {
		name, tag string
		causes    []operands.Cause
		ids       []string
		want      string
	}{
		{"latest", ":latest", nil, []string{db + one, db + one, ""}, db + one},
		{"a major version of an operand", ":16-alpine", []operands.Cause{cause("op/op", operands.Operated)}, []string{db + one}, db + one},
		{"as cri-dockerd reports it", ":stable", nil, []string{"docker-pullable://" + db + one}, db + one},
		{"a full version", ":16.4", nil, []string{db + one}, ""},
		{"pods that differ", ":latest", nil, []string{db + one, db + other}, ""},
		{"imported on the node", ":latest", nil, []string{one[1:], "docker.io/library/import-2026-01-01" + one}, ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			enter(t, nil)
			s := Inventory{Releases: []helm.Installed{installed(t, "op/op", "op", "  containers: [{image: quay.io/op/op:1}]", "")}}
			for _, id := range tt.ids {
				s.Uses = append(s.Uses, Use{Image: db + tt.tag, ImageID: id, Namespace: "somewhere", Name: "pod", Causes: tt.causes})
			}
			_, err := writeBaseline(t, s, BaselineOptions{})
			ok(t, err)
			file, err := releasefile.Parse([]byte(strings.ReplaceAll(folder(t)["release.yaml"], releasefile.Gap, "./later")))
			ok(t, err)
			from := "no entry"
			for _, entry := range append(file.Images, file.Services[0].Images...) {
				if entry.Ref == db+tt.tag {
					from = entry.From
				}
			}
			equal(t, from, tt.want)
		})
	}
}
