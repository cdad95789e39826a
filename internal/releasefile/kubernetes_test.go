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
