package releasefile

import (
	"strings"
	"testing"
)

func TestKubernetesSourcesAreChecked(t *testing.T) {
	for fields, want := range map[string]string{
		"platforms: [amd64]": `"amd64" is not a platform`,
		"platforms: [linux/amd64], programs: {linux/amd64: ./a}": "both platforms and programs",
		`dnsImageRepository: "https://example.com"`:              "is not an image repository",
	} {
		_, err := Parse([]byte("{version: 1.0.0, versionMap: v.yaml, kubernetes: {version: 1.33.4, " + fields + "}}"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
}

// registry.k8s.io/coredns is no image, so the default must mean the same when it is written out.
func TestTheOfficialRepositoryIsNoOtherSource(t *testing.T) {
	for _, k := range []Kubernetes{{ImageRepository: "registry.k8s.io"}, {ImageRepository: "example.com", DNSImageRepository: "registry.k8s.io"}} {
		if got := k.Source("coredns"); got != "" {
			t.Errorf("%+v takes CoreDNS from %s, want the official image", k, got)
		}
	}
}
