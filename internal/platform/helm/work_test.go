package helm

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
)

func TestAnOverrideKeepsTheNameThatOthersDependOn(t *testing.T) {
	w := Work{
		Release: &bundle.Release{Services: []bundle.Service{{Name: "web", Namespace: "ns"}, {Name: "db", Namespace: "ns"}, {Name: "logs", Namespace: "ns"}}},
		Spec: v1.ShturvalUpdateSpec{
			HelmTimeout: &metav1.Duration{},
			Services:    []v1.ServiceOverride{{Name: "web", ReleaseName: "shop"}, {Name: "db", Namespace: "data", Exclude: true}},
		},
	}
	var got []string
	for _, step := range w.AfterKubernetes() {
		got = append(got, fmt.Sprint(step.Service, " ", step.Name, " ", step.Excluded))
	}
	if want := "[web ns/shop false db data/db true logs ns/logs false]"; fmt.Sprint(got) != want {
		t.Errorf("the steps are %v, want %s", got, want)
	}
}

func TestCheckUpdater(t *testing.T) {
	release := &bundle.Release{Version: "2.15.0", Updater: &bundle.Updater{MinVersion: "0.10.0"}}
	for version, refused := range map[string]bool{"0.9.0": true, "0.10.0": false, "1.0.0": false} {
		if err := CheckUpdater(version, release); (err != nil) != refused {
			t.Errorf("updater %s: got error %v", version, err)
		}
	}
}

func TestARemovalKnowsItsChartAndWaitsForItsSuccessor(t *testing.T) {
	service := func(name, namespace, chart string) bundle.Service {
		return bundle.Service{Name: name, Namespace: namespace, Chart: bundle.Chart{Name: chart}}
	}
	w := Work{
		Release: &bundle.Release{
			Remove: []bundle.Removal{
				{Name: "named", Namespace: "ns", Chart: "given"}, {Name: "known", Namespace: "ns"}, {Name: "unknown", Namespace: "ns"},
				{Name: "flannel", Namespace: "ns", Successor: "cni"}, {Name: "nginx", Namespace: "ns", Successor: "gateway"},
			},
			NodeConfig: new(service("cni", "ns", "cilium")), Services: []bundle.Service{service("web", "ns", "web"), service("gateway", "ns", "envoy")},
		},
		Former: &bundle.Release{NodeConfig: new(service("known", "ns", "former")), Services: []bundle.Service{service("named", "ns", "former"), service("unknown", "elsewhere", "former")}},
		Spec:   v1.ShturvalUpdateSpec{HelmTimeout: &metav1.Duration{}, Services: []v1.ServiceOverride{{Name: "unknown", Chart: "mine"}, {Name: "web", Chart: "fork"}}},
	}
	w.Release.Services[0].Replaces = []string{"shop"}
	var got []string
	for _, step := range slices.Concat(w.Removals(), w.BeforeKubernetes(), w.AfterKubernetes()) {
		got = append(got, fmt.Sprint(step.Service, ":", step.Chart.Name, step.Replaces, len(step.Predecessors)))
	}
	if want := "[named:given[] 0 known:former[] 0 unknown:[mine] 0 flannel:[] 0 cni:cilium[] 1 web:web[fork shop] 0 nginx:[] 0 gateway:envoy[] 1]"; fmt.Sprint(got) != want {
		t.Errorf("the steps are %v, want %s", got, want)
	}
}
