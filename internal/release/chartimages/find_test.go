package chartimages_test

import (
	"fmt"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/shturval-updater/shturval-updater/internal/release/chartimages"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
)

// newChart reads HAS in a template as .Capabilities.APIVersions.Has.
func newChart(t *testing.T, template, crds string) *chartimages.Chart {
	c, err := loader.LoadFiles([]*archive.BufferedFile{
		{Name: "Chart.yaml", Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
		{Name: "templates/all.yaml", Data: []byte(strings.ReplaceAll(template, "HAS", ".Capabilities.APIVersions.Has"))},
		{Name: "crds/all.yaml", Data: []byte(crds)},
	})
	if err != nil {
		t.Fatal(err)
	}
	return &chartimages.Chart{Chart: c, Options: helmchart.RenderOptions{Name: "app", Namespace: "app"}}
}

func pod(name string) string {
	return fmt.Sprintf("\n---\n{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{image: 'x.org/%[1]s:1'}]}}\n", name)
}

func crd(group string) string {
	return "\n---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gears}, spec: {group: " + group +
		", names: {kind: Gear}, versions: [{name: v1, served: true}, {name: v2, served: false}]}}\n"
}

func when(condition, text string) string { return "{{ if " + condition + " }}" + text + "{{ end }}" }

func TestChartsSeeTheAPIsOfTheRelease(t *testing.T) {
	user := newChart(t, when(`not (HAS "given.io/v1")`, `{{ fail "no" }}`)+
		when(`HAS "static.io/v1/Gear"`, pod("static")+"{{ else }}"+pod("before"))+when(`HAS "static.io/v2"`, pod("unserved"))+
		when(`HAS "second.io/v1"`, pod("second"))+when(`HAS "batch/v1/CronJob"`, pod("builtin")), "")
	strict := newChart(t, when(`not (HAS "first.io/v1")`, `{{ fail "no" }}`)+crd("second.io"), "")
	chartimages.Run([]*chartimages.Chart{user, strict, newChart(t, crd("first.io"), crd("static.io"))}, []string{"given.io/v1/Thing"})
	var got []string
	for _, f := range user.Images() {
		got = append(got, fmt.Sprint(f.Ref, " ", f.Confidence == images.Certain))
	}
	const want = "[x.org/before:1 false x.org/builtin:1 true x.org/second:1 true x.org/static:1 true]"
	if fmt.Sprint(got) != want || user.Err != nil || strict.Err != nil {
		t.Errorf("got %v, %v, %v; want %s", got, user.Err, strict.Err, want)
	}
}

func TestTheDefaultOfAStaticCRDIsFound(t *testing.T) {
	c := newChart(t, pod("a"), "{kind: CustomResourceDefinition, spec: {properties: {image: {default: 'x.org/b:1'}}}}")
	if chartimages.Run([]*chartimages.Chart{c}, nil); len(c.Images()) != 2 || fmt.Sprint(c.Static) != "[x.org/b:1]" {
		t.Errorf("got %v, of which %v are static", c.Images(), c.Static)
	}
}

func TestAnUpgradeFindsWhatTheChartHasInstalled(t *testing.T) {
	const secret = `{{ $old := lookup "v1" "Secret" .Release.Namespace "login" }}` +
		"---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, data: null, stringData: {password: '{{ randAlpha 8 }}'}}\n"
	upgrade := func(condition string) string {
		return when(".Release.IsUpgrade", when("not ("+condition+")", `{{ fail "give the password" }}`)+pod("migrate")+when(`HAS "a.io/v1"`, pod("a")))
	}
	for condition, renders := range map[string]bool{
		`and $old (eq 8 (len (b64dec $old.data.password)))`: true,
		`(lookup "v1" "Secret" "" "").items`:                true,
		`lookup "v1" "Secret" "elsewhere" "login"`:          false,
		`lookup "v1" "ConfigMap" "app" "login"`:             false,
	} {
		c := newChart(t, secret+upgrade(condition), "")
		chartimages.Run([]*chartimages.Chart{c}, nil)
		if renders && (c.Err != nil || len(c.Images()) != 1 || len(c.Questions(t.Context())) != 1) || !renders && !strings.Contains(fmt.Sprint(c.Err), "give the password") {
			t.Errorf("%s gave %v, %v", condition, c.Images(), c.Err)
		}
	}
}

func TestQuestions(t *testing.T) {
	for template, want := range map[string]string{
		when(`HAS "a.io/v1"`, "kind: ServiceMonitor"):                                   "[]",
		when(`HAS "apps/v1/Deployment"`, pod("a")):                                      "[]",
		when(`HAS "a.io/v1"`, pod("a")) + when(`HAS "b.io/v1"`, "\n---\nkind: Route"):   "[{[a.io/v1] false [x.org/a:1] []}]",
		when(`HAS (printf "%s/v1" "a.io")`, pod("a")+"{{ else }}"+pod("b")):             "[{[a.io/v1] false [x.org/a:1] [x.org/b:1]}]",
		when(`HAS "a.io/v1"`, when(`HAS "b.io/v1"`, pod("a"))):                          "[{[a.io/v1 b.io/v1] false [x.org/a:1] []}]",
		when(`has "a.io/v1" .Capabilities.APIVersions`, pod("a")):                       "[{[a.io/v1] false [x.org/a:1] []}]",
		when(`not (HAS "policy/v1beta1")`, pod("a")):                                    "[{[policy/v1beta1] true [x.org/a:1] []}]",
		when(`and .Release.IsUpgrade (HAS "a.io/v1")`, pod("a")):                        "[{[a.io/v1] false [x.org/a:1] []}]",
		when(`HAS "a.io/v1"`, `{{ fail "no" }}`) + when(`HAS "b.io/v1/Gear"`, pod("b")): "[{[b.io/v1/Gear] false [x.org/b:1] []}]",
	} {
		c := newChart(t, template, "")
		chartimages.Run([]*chartimages.Chart{c}, nil)
		if got := fmt.Sprint(c.Questions(t.Context())); got != want || c.Err != nil {
			t.Errorf("%s\ngave %s, %v; want %s", template, got, c.Err, want)
		}
	}
}
