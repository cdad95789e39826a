package clusterapi

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	"sigs.k8s.io/yaml"
)

const (
	upstreamDNS = "registry.k8s.io/coredns/coredns:v1.12.0"
	installed   = "{imageRepository: m/p, dns: {imageRepository: m/p}}"
)

func plane(t *testing.T, annotations, config string) *Owner {
	o := &Owner{ControlPlane: &controlplanev1.KubeadmControlPlane{}}
	text := fmt.Sprintf("{metadata: {name: cp, annotations: {%s}}, spec: {kubeadmConfigSpec: {clusterConfiguration: {%s}}}}", annotations, config)
	if err := yaml.UnmarshalStrict([]byte(text), o.ControlPlane); err != nil {
		t.Fatal(err)
	}
	return o
}

func imagesOf(t *testing.T, kubeadmConfig, running string) Images {
	i := Images{CoreDNS: "v1.12.1", RunningDNS: running}
	if err := yaml.Unmarshal([]byte(kubeadmConfig), &i.Config); err != nil {
		t.Fatal(err)
	}
	return i
}

func imageFields(o *Owner) string {
	c := o.clusterConfiguration()
	return fmt.Sprintf("%s dns=%s:%s etcd=%s", c.ImageRepository, c.DNS.ImageRepository, c.DNS.ImageTag, c.Etcd.Local.ImageRepository)
}

func TestWhatAControlPlaneIsToldAboutImages(t *testing.T) {
	const ours, staysPut = dnsTagAnnotation + ": v1.12.0", "m/p dns=registry.k8s.io/coredns:"
	for name, tt := range map[string]struct{ annotations, spec, config, running, kept, want, stays string }{
		"nothing set":              {"", "", installed, upstreamDNS, "", "m/p dns=m/p:v1.12.1 etcd=", ""},
		"its former repositories":  {"", "imageRepository: old, dns: {imageRepository: old}, etcd: {local: {imageRepository: old}}", installed, upstreamDNS, "", "m/p dns=m/p:v1.12.1 etcd=", ""},
		"a later hop":              {ours, "imageRepository: m/p, dns: {imageTag: v1.12.0}", "{imageRepository: m/p, dns: {imageTag: v1.12.0}}", "m/p/coredns:v1.12.0", "", "m/p dns=:v1.12.1 etcd=", ""},
		"a runtime that redirects": {"", "", "{dns: {imageRepository: m/p}}", upstreamDNS, "", "registry.k8s.io dns=m/p:v1.12.1 etcd=", ""},
		"no CoreDNS":               {"", "", installed, "", "", "m/p dns=: etcd=", ""},
		"skip-coredns":             {controlplanev1.SkipCoreDNSAnnotation + ": ''", "", installed, upstreamDNS, "", "m/p dns=: etcd=", "skip-coredns"},
		"a tag by hand":            {ours, "dns: {imageTag: v1.11.3}", installed, upstreamDNS, "", staysPut + "v1.11.3 etcd=", "of yours"},
		"a tag in kubeadm-config":  {"", "", "{imageRepository: m/p, dns: {imageTag: v1.12.0}}", upstreamDNS, "", staysPut + " etcd=", "kubeadm-config"},
		"Helm's CoreDNS":           {"", "", installed, upstreamDNS + "@sha256:0", "it is Helm's", staysPut + " etcd=", "Helm's"},
		"a newer CoreDNS":          {"", "", installed, "registry.k8s.io/coredns/coredns:v1.13.0", "", staysPut + " etcd=", "newer"},
		"a pinned etcd":            {"", "etcd: {local: {imageTag: '3.5'}}", "{imageRepository: m/p, etcd: {local: {imageTag: '3.5', imageRepository: old}}}", "", "", "m/p dns=: etcd=old", ""},
		"pinned in the spec alone": {"", "imageRepository: old, etcd: {local: {imageTag: '3.5'}}", installed, "", "", "m/p dns=: etcd=old", ""},
		"an external etcd":         {"", "etcd: {external: {endpoints: [e]}}", "{imageRepository: m/p, etcd: {local: {imageRepository: m/p}}}", "", "", "m/p dns=: etcd=", ""},
	} {
		o, images := plane(t, tt.annotations, tt.spec), imagesOf(t, tt.config, tt.running)
		images.Kept = tt.kept
		for range 2 {
			why := images.WhyDNSStays(o)
			if images.Set(o); imageFields(o) != tt.want || !strings.Contains(why, tt.stays) || (why == "") != (tt.stays == "") {
				t.Errorf("%s: got %q, and CoreDNS stays as %q; want %q and %q", name, imageFields(o), why, tt.want, tt.stays)
			}
		}
	}
}

func TestACoreDNSThatCannotBeMigratedToIsLeftOut(t *testing.T) {
	o, images := plane(t, "", ""), imagesOf(t, installed, upstreamDNS)
	images.Anchor(o)(o)
	if got := imageFields(o); got != " dns=:v1.12.0 etcd=" || images.Anchor(o) != nil {
		t.Fatalf("the anchor gives %q, or is wanted again", got)
	}
	raise := func(o *Owner) { o.ControlPlane.Spec.Version = "v1.34.3" }
	forbidden := func(why string) error { return apierrors.NewForbidden(schema.GroupResource{}, "cp", errors.New(why)) }
	admitted, err := images.Admitted(o, raise, func(change Change) error {
		tried := &Owner{ControlPlane: o.ControlPlane.DeepCopy()}
		if change(tried); tried.clusterConfiguration().DNS.ImageTag != "v1.12.0" {
			return forbidden("cannot migrate CoreDNS")
		}
		return nil
	})
	if why := admitted.WhyDNSStays(o); err != nil || !strings.Contains(why, "cannot migrate CoreDNS") {
		t.Errorf("CoreDNS stays as %q: %v", why, err)
	}
	for why, want := range map[string]bool{"no version changes today": true, `User "viewer" cannot patch resource "kubeadmcontrolplanes"`: false} {
		if _, err := images.Admitted(o, raise, func(Change) error { return forbidden(why) }); err == nil || Refused(err) != want {
			t.Errorf("%s: got %v, want it to count as a refusal: %t", why, err, want)
		}
	}
	if admitted.With(raise)(o); imageFields(o) != "m/p dns=registry.k8s.io/coredns:v1.12.0 etcd=" || o.Blueprint().Kubernetes != "1.34.3" {
		t.Errorf("the change gives %q on %q", imageFields(o), o.Blueprint().Kubernetes)
	}
}
