package helmchart_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
)

func TestManifests(t *testing.T) {
	var files []*archive.BufferedFile
	for name, text := range map[string]string{
		"Chart.yaml":                 "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: db, version: 1.0.0, alias: store, condition: store.enabled}]}",
		"values.yaml":                "store: {enabled: false}",
		"templates/NOTES.txt":        "Welcome: [",
		"templates/main.yaml":        "main: {{ .Release.Namespace }}/{{ .Release.Name }} on {{ .Capabilities.KubeVersion.Version }}",
		"templates/hook.yaml":        "metadata: {annotations: {helm.sh/hook: pre-upgrade}}\nupgrade: {{ .Release.IsUpgrade }}",
		"charts/db/Chart.yaml":       "{apiVersion: v2, name: db, version: 1.0.0}",
		"charts/db/templates/a.yaml": "subchart: {{ .Chart.Name }}",
	} {
		files = append(files, &archive.BufferedFile{Name: name, Data: []byte(text)})
	}
	chart, err := loader.LoadFiles(files)
	if err != nil {
		t.Fatal(err)
	}
	// The same chart serves each case, so one that Helm had pruned would fail the next.
	for _, enabled := range []bool{false, true, false, true} {
		values := map[string]any{"store": map[string]any{"enabled": enabled}}
		out, err := helmchart.Render(chart, helmchart.RenderOptions{Name: "web", Namespace: "shop", KubeVersion: "1.34.3", Values: values, Upgrade: enabled})
		if err != nil {
			t.Fatal(err)
		}
		for text, want := range map[string]bool{"main: shop/web on v1.34.3": true, "helm.sh/hook": true, "Welcome": false, "subchart: store": enabled, "upgrade: true": enabled} {
			if strings.Contains(string(out), text) != want {
				t.Errorf("with enabled=%t, want %q present: %t, in\n%s", enabled, text, want, out)
			}
		}
	}
}

func TestValuesMayBeUTF16(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		wide, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes([]byte("extra: true\r\nimage: web:1\r\n"))
		if values, err := helmchart.LoadValues(wide); err != nil || values["extra"] != true || values["image"] != "web:1" {
			t.Errorf("got %v and %v", values, err)
		}
	}
}
