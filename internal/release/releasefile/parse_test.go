package releasefile_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

const head = "version: 2.15.0\nversionMap: versions.yaml\n"

func service(name, more string) string {
	return "\n- {name: " + name + ", namespace: ns, chart: c, " + more + "}"
}

func TestParseRefuses(t *testing.T) {
	for _, tt := range []struct{ text, want string }{
		{"# nothing\n", "the file is empty"},
		{"versionMap: v", "version is missing"},
		{"version: 2.15.0", "versionMap is missing"},
		{"versionMap: v\nversion: 2.10", `line 2: "2.10" is not a version`},
		{head + "kubernetes: {version: 1.30}", `line 3: "1.30" is not a version`},
		{"versionMap: v\nversion: [2.15.0]", "line 2: expected one version"},
		{head + "kubernetes: {version: {major: 1}}", "line 3: expected one version"},
		{head + "version: 2.16.0", `line 3: mapping key "version" already defined`},
		{head + "Notes: n", `line 3: unknown field "Notes"; the fields here are apiVersion, kind,`},
		{head + "services:" + service("a", "dependOn: [b]"), `line 4: unknown field "dependOn"; the fields here are name,`},
		{head + "services:" + service("a", "dependsOn: b"), "line 4: expected a list"},
		{head + "services:" + service("a", "values: values.yaml"), "line 4: expected a mapping"},
		{head + "services:" + service("a", "values: &v {a: *v}"), "contains itself"},
		{head + "services:\n\t- name: a", "not tabs"},
		{"version:\u00a02.15.0\nversionMap: v", "no-break spaces"},
		{head + "images: [[nginx]]", "line 3: expected the fields ref, from, as"},
		{head + "services:" + service("a", "images: [{ref: a, form: b}]"), `line 4: unknown field "form"; the fields here are ref,`},
		{head + "services:" + service("a", "images: ['a b']"), `service a: images: "a b" is not an image`},
		{head + "services:" + service("a", "images: [b, {ref: a, from: TODO}]"), "line 4: the source of image a is still TODO"},
		{head + "images: [{ref: a, as: b}]\nservices:" + service("a", "images: [{ref: a, as: c}]"), "two entries for image docker.io/library/a:latest differ"},
		{head + "services:" + service("a", "imageList: 'http://example.com/images.txt'"), "a file or an https:// URL"},
		{head + "apiVersions: [monitoring.coreos.com]", "is not GROUP/VERSION"},
		{head + "---\n" + head, "a second YAML document"},
		{"kind: VersionMap\nchannel: stable", `kind is "VersionMap"`},
		{head + "apiVersion: v2", `apiVersion is "v2"`},
		{head + "updater: {}", "updater needs"},
		{head + "services: [{name: a, chart: c}]", "namespace is missing"},
		{head + "services: [{name: a, namespace: ns}]", "chart is missing"},
		{head + "services:" + service("A", ""), "must be a Helm release name"},
		{head + "services:" + service("a", "") + service("a", ""), "service a is listed twice"},
		{head + "remove: [{name: a, namespace: ns}]\nservices:" + service("a", ""), "both removed and installed"},
		{head + "remove: [&a {name: a, namespace: ns}, *a]", "remove lists ns/a twice"},
		{head + "remove: [{name: a, namespace: ns}, {name: a, namespace: ns, chart: a}]", "remove lists ns/a twice"},
		{head + "remove: [{name: a, namespace: ns, chart: ./a}]", `remove a: chart: "./a" is not the name of a chart`},
		{head + "remove: [{name: a, namespace: ns, successor: b}]", `its successor "b" is not among the services`},
		{head + "services:" + service("a", "replaces: 'old:1.0.0'"), `replaces: "old:1.0.0" is not the name of a chart`},
		{head + "services:" + service("a", "replaces: [old, '']"), `replaces: "" is not the name of a chart`},
		{head + "services:" + service("a", "replaces: {chart: old}"), "a list"},
		{head + "services:" + service("a", "dependsOn: [b]"), `depends on "b", which is not among`},
		{head + "services:" + service("a", "dependsOn: [b]") + service("b", "dependsOn: [c]") + service("c", "dependsOn: [b]"), "circle: b -> c -> b"},
		{head + "services:" + service("a", "dependsOn: [b], beforeKubernetes: true") + service("b", ""), "which comes after"},
		{head + "kubernetes: {version: 1.34.3, programs: {linux/amd64: 'http://example.com/bin'}}", "a folder or an https:// URL"},
		{head + "kubernetes: {version: 1.34.3, programs: {amd64: x}}", `"amd64" must be a platform`},
		{head + "images: [{ref: nginx}, {ref: docker.io/library/nginx:latest}]", "twice"},
		{head + "images: [{ref: nginx, as: ../up}]", "write a lower-case path"},
		{head + strings.Repeat("#", releasefile.MaxSize), "over the limit"},
	} {
		if _, err := releasefile.Parse([]byte(tt.text)); err == nil || !strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.200s\ngave %v, want one line with %q", tt.text, err, tt.want)
		}
	}
}

func TestProgramsDefaultToTheOfficialDownloads(t *testing.T) {
	for text, want := range map[string]map[string]string{
		"{version: v1.34.3}": {
			"linux/amd64": "https://dl.k8s.io/release/v1.34.3/bin/linux/amd64",
			"linux/arm64": "https://dl.k8s.io/release/v1.34.3/bin/linux/arm64",
		},
		"{version: 1.34.3, programs: {linux/arm64: ./bin}}": {"linux/arm64": "./bin"},
	} {
		f, err := releasefile.Parse([]byte(head + "kubernetes: " + text))
		if err != nil {
			t.Fatal(err)
		}
		if got := f.Kubernetes.Programs; !reflect.DeepEqual(got, want) {
			t.Errorf("%s has the binaries %v, want %v", text, got, want)
		}
	}
}

func TestParseReadsFilesAsPeopleSaveThem(t *testing.T) {
	clean := head + `services:
- {name: a, namespace: ns, chart: c, values: {enabled: true, since: "2026-01-02", text: "a\n b\n", word: "yes", none: null, limits: {cpu: 1}}}
- {name: b, namespace: ns, chart: c, values: {limits: {cpu: 1, memory: 2}}}
`
	typed := "\uFEFF" + strings.ReplaceAll(`---
version: v2.15.0
versionMap: 'versions.yaml'
services:
  - &first
    name: a
    namespace: ns
    chart: c
    values:
      enabled: yes
      since: 2026-01-02
      text: |
        a
         b
      word: 'yes'
      none:
      limits: &limits {cpu: 1}
  - <<: *first
    name: b
    values:
      limits: {<<: *limits, memory: 2}
---
`, "\n", "\r\n")
	want, err := releasefile.Parse([]byte(clean))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := releasefile.Parse([]byte(typed)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("Parse() = %+v, %v\nwant %+v", got, err, want)
	}
}
