package authoring

import (
	"encoding/json"
	"testing"

	chart "helm.sh/helm/v4/pkg/chart/v2"
)

func TestImageValues(t *testing.T) {
	const template = `  containers:
    - image: {{ .Values.registry | default "example.com" }}/app:{{ .Values.tag | default "7" }}
    {{- if .Values.metrics }}
    - image: exporter:1
    {{- end }}
    {{- if eq (.Values.mode | default "") "distributed" }}
    - image: gateway:1
    {{- end }}
    {{- if (.Values.auth).enabled }}
    - {image: proxy:1, args: [{{ required "a token" .Values.auth.token }}]}
    {{- end }}
    {{- if .Values.workers }}
    - image: worker:1
    {{- end }}
    {{- if and .Values.probe (.Capabilities.APIVersions.Has "example.com/v1/Probe") }}
    - image: probe:1
    {{- end }}
    {{- with .Values.engine }}
    - {image: manager:1, args: ["--engine-image={{ .repository }}:1"]}
    {{- end }}
    {{- with .Values.extra }}{{ toYaml . | nindent 4 }}{{ end }}
`
	for _, tt := range []struct {
		name, given, want string
		subcharts         bool
	}{
		{name: "nothing about images", given: "{password: hunter2, debug: true, hosts: [a]}", want: `{}`},
		{name: "a switch", given: "{metrics: true, debug: true}", want: `{"metrics":true}`},
		{name: "another registry", given: "{registry: mine.example.com, registryPassword: hunter2}", want: `{"registry":"mine.example.com"}`},
		{name: "a tag that is today's default", given: "{tag: '7'}", want: `{"tag":"7"}`},
		{name: "a word of the chart", given: "{mode: distributed}", want: `{"mode":"distributed"}`},
		{name: "a secret that a switch requires", given: "{auth: {enabled: true, token: hunter2, user: me}}", want: `{"auth":{"enabled":true,"token":"placeholder"}}`},
		{name: "a number", given: "{workers: 8642}", want: `{"workers":1}`},
		{name: "a sidecar", given: "{extra: [{image: 'envoy:2', env: [{name: KEY, value: hunter2}]}]}", want: `{"extra":[{"image":"envoy:2"}]}`},
		{name: "a switch that needs an API", given: "{probe: true}", want: `{"probe":true}`},
		{name: "an image in an argument", given: "{engine: {repository: mine.example.com/engine, token: hunter2}}", want: `{"engine":{"repository":"mine.example.com/engine"}}`},
		{name: "a whole argument", given: "{extra: [{image: 'a:1', args: [--token=hunter2, '--solver-image=quay.io/a/b:1']}]}", want: `{"extra":[{"args":["--solver-image=quay.io/a/b:1"],"image":"a:1"}]}`},
		{
			name: "a variable", given: "{extra: [{image: 'a:1', env: [{name: KEY, value: hunter2}, {name: HELPER_IMAGE, value: 'helper:1'}]}]}",
			want: `{"extra":[{"env":[{"name":"HELPER_IMAGE","value":"helper:1"}],"image":"a:1"}]}`,
		},
		{name: "a secret that looks like an image", given: "{extra: [{image: 'a:1', args: ['db.example.com/me:hunter2']}]}", want: `{"extra":[{"image":"a:1"}]}`},
		{name: "an image beside a secret", given: "{mode: distributed, extra: [{image: 'a:1', args: ['run --token=hunter2 --image=quay.io/a/b:1']}]}", want: `{"extra":[{"image":"a:1"}],"mode":"distributed"}`},
		{name: "subcharts keep all switches", subcharts: true, given: "{db: {enabled: true, password: hunter2, pin: 8642}, tag: '9'}", want: `{"db":{"enabled":true},"tag":"9"}`},
		{name: "but for one that cannot stand alone", subcharts: true, given: "{metrics: true, auth: {enabled: true, token: hunter2}}", want: `{"metrics":true}`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := installed(t, "a/app", "app", template, tt.given)
			if tt.subcharts {
				r.Chart.Metadata.Dependencies = []*chart.Dependency{{Name: "db"}}
			}
			kept, exact := imageValues(t.Context(), r, nil, setting{kubernetes: "1.33.4", apiVersions: []string{"example.com/v1", "example.com/v1/Probe"}})
			got, err := json.Marshal(kept)
			ok(t, err)
			if equal(t, string(got), tt.want); exact == tt.subcharts {
				t.Errorf("exact is %t", exact)
			}
		})
	}
}

func TestImageValuesOfAChartThatLooksUpWhatItInstalled(t *testing.T) {
	const template = `  containers: [{image: "app:1"}{{ if .Values.metrics }}, {image: "exporter:1"}{{ end }}]
{{- if and .Release.IsUpgrade (not (lookup "v1" "Pod" .Release.Namespace "a")) }}{{ fail "give the password" }}{{ end }}
`
	kept, exact := imageValues(t.Context(), installed(t, "a/app", "app", template, "{metrics: true, debug: true}"), nil, setting{kubernetes: "1.33.4"})
	if len(kept) != 1 || kept["metrics"] != true || !exact {
		t.Errorf("got %v, and exact is %t", kept, exact)
	}
}
