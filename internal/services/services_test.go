package services

import (
	"fmt"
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
