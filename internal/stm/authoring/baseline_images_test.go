package authoring

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

// placesOf says where the written release lists an image: under services, at the top level, or there "for" one.
func placesOf(t *testing.T, ref string) string {
	t.Helper()
	file, err := releasefile.Parse([]byte(strings.ReplaceAll(folder(t)["release.yaml"], releasefile.Gap, "./later")))
	ok(t, err)
	var places []string
	for _, s := range append(file.Services, releasefile.Service{Name: "top", Images: file.Images}) {
		for _, entry := range s.Images {
			if entry.Ref == ref {
				places = append(places, strings.TrimSuffix(s.Name+" for "+entry.For, " for "))
			}
		}
	}
	return cmp.Or(strings.Join(places, ", "), "nowhere")
}

func TestBaselinePlacesAnImage(t *testing.T) {
	type pods = [][]operands.Cause
	own, beside, operated := cause("op/op", operands.Own), cause("op/op", operands.Beside), cause("op/op", operands.Operated)
	app, made := cause("app/app", operands.Own), cause("app/app", operands.Made)
	for _, tt := range []struct {
		name, ref, want string
		pods            pods
	}{
		{"an operand", "quay.io/op/node:1", "op", pods{{cause("op/op", operands.Made)}, {beside}}},
		{"a user's database", "quay.io/op/db:17", "op", pods{{operated}}},
		{"a database that another chart asks for", "quay.io/op/db:17", "op", pods{{made, operated}}},
		{"one whose image that chart shows", "quay.io/app/db:17", "top for app", pods{{made, operated}}},
		{"one that others run too", "quay.io/op/db:17", "op, top", pods{{operated}, nil}},
		{"one that an unrelated chart shows", "quay.io/app/db:17", "op, top for app", pods{{operated}}},
		{"an operand of two services", "quay.io/op/node:1", "app, op", pods{{made}, {beside}}},
		{"two operators in one namespace", "quay.io/op/node:1", "op", pods{{cause("app/app", operands.Beside), beside}}},
		{"a release that is left out", "quay.io/op/node:1", "top", pods{{cause("a/gone", operands.Own)}}},
		{"an injected sidecar", "quay.io/mesh/proxy:1", "top", pods{{own}, {app}, {operated}}},
		{"an argument", "quay.io/op/helper:4", "top for op", pods{{beside}}},
		{"an argument that nothing runs", "quay.io/op/helper:4", "nowhere", nil},
		{"an argument that follows the operator", "quay.io/op/engine:v1.2.0", "top for op", pods{{operated}}},
		{"a default that a user's resource holds on to", "quay.io/op/helper:4", "top", pods{{operated}}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			enter(t, nil)
			s := Inventory{Releases: []helm.Installed{
				installed(t, "app/app", "app", "  containers: [{image: quay.io/app/db:17}]", ""),
				installed(t, "op/op", "op", "  containers: [{image: quay.io/op/op:1, args: ['--helper-image=quay.io/op/helper:4', --engine-image, 'quay.io/op/engine:v1.2.0']}]", ""),
			}}
			for _, causes := range tt.pods {
				s.Uses = append(s.Uses, Use{Image: tt.ref, Namespace: "somewhere", Name: "pod", Causes: causes})
			}
			_, err := writeBaseline(t, s, BaselineOptions{})
			ok(t, err)
			equal(t, placesOf(t, tt.ref), tt.want)
		})
	}
}

func TestAnImageOfKubeadmsOutlastsItWhereOthersRunIt(t *testing.T) {
	const proxy, dns, etcd = "registry.k8s.io/kube-proxy:v1.33.4", "registry.k8s.io/coredns/coredns:v1.12.0", "registry.k8s.io/etcd:3.5.21-0"
	const server = "registry.k8s.io/kube-apiserver:v1.33.4"
	enter(t, nil)
	s := Inventory{Kubeadm: ordinary(t).Kubeadm, Uses: []Use{{Image: proxy}, {Image: dns}, {Image: etcd}, {Image: etcd, Kubeadm: true}, {Image: server, Kubeadm: true}}}
	_, err := writeBaseline(t, s, BaselineOptions{UpdaterImage: "example.com/updater:1"})
	ok(t, err)
	_, err = writeNext(t, NextOptions{Kubernetes: "1.34.3"})
	ok(t, err)
	for ref, want := range map[string]string{proxy: "top", dns: "top", etcd: "top", server: "nowhere"} {
		equal(t, ref+" "+placesOf(t, ref), ref+" "+want)
	}
}

func TestBaselineSaysWhatItCouldNotRead(t *testing.T) {
	enter(t, nil)
	d, err := writeBaseline(t, Inventory{
		Untraced: []string{"db/pg-1"}, NotTraced: errors.New("forbidden"), SilentAPIs: []string{"metrics.k8s.io/v1beta1"}, AddonsUnread: errors.New("see"),
	}, BaselineOptions{})
	ok(t, err)
	contains(t, strings.Join(d.Warnings, "\n"), "which service starts db/pg-1: forbidden", "metrics.k8s.io/v1beta1 does not answer", "CoreDNS stay in later releases")
}
