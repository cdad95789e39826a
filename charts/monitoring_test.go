package charts_test

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/binaries"
)

type monitor struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	Spec              json.RawMessage
}

// monitors renders the chart for a cluster that has some kinds of the Prometheus Operator, and returns its objects of those by kind.
func monitors(t *testing.T, text string, kinds ...string) map[string]monitor {
	t.Helper()
	chart, err := loader.Load("shturval-update")
	ok(t, err)
	values, err := common.ReadValues([]byte(text))
	ok(t, err)
	cluster := &common.Capabilities{}
	for _, kind := range kinds {
		cluster.APIVersions = append(cluster.APIVersions, "monitoring.coreos.com/v1/"+kind)
	}
	values, err = util.ToRenderValues(chart, values, common.ReleaseOptions{Name: v1.Name, Namespace: v1.Namespace}, cluster)
	ok(t, err)
	files, err := engine.Engine{}.RenderWithContext(t.Context(), chart, values)
	ok(t, err)
	found := map[string]monitor{}
	for _, document := range strings.Split(files["shturval-update/templates/monitoring.yaml"], "\n---\n")[1:] {
		var m monitor
		ok(t, yaml.UnmarshalStrict([]byte(document), &m))
		found[m.Kind] = m
	}
	return found
}

func TestMonitorsFollowTheClusterAndTheValues(t *testing.T) {
	for _, tt := range []struct{ values, has, want string }{
		{"", "", ""},
		{"", "PodMonitor", "PodMonitor"},
		{"", "PodMonitor PrometheusRule", "PodMonitor PrometheusRule"},
		{"monitoring: {prometheusRule: true}", "", "PrometheusRule"},
		{"monitoring: {podMonitor: false}", "PodMonitor PrometheusRule", "PrometheusRule"},
		// helm upgrade --reuse-values keeps the defaults of a chart that had no such value.
		{"monitoring: null", "PodMonitor", "PodMonitor"},
	} {
		if got := strings.Join(slices.Sorted(maps.Keys(monitors(t, tt.values, strings.Fields(tt.has)...))), " "); got != tt.want {
			t.Errorf("%q in a cluster with %q: got %q, want %q", tt.values, tt.has, got, tt.want)
		}
	}
}

func TestThePodMonitorFindsThePort(t *testing.T) {
	m, pod := monitors(t, "monitoring: {labels: {release: stack, scrape: 'true'}}", "PodMonitor")["PodMonitor"], deployment(t, "").Template
	var spec struct {
		Selector            metav1.LabelSelector
		PodMetricsEndpoints []struct{ Port string }
	}
	ok(t, yaml.UnmarshalStrict(m.Spec, &spec))
	port := corev1.ContainerPort{Name: spec.PodMetricsEndpoints[0].Port, ContainerPort: 8080}
	if !labels.SelectorFromSet(spec.Selector.MatchLabels).Matches(labels.Set(pod.Labels)) || !slices.Contains(pod.Spec.Containers[0].Ports, port) {
		t.Errorf("%s misses the pod", m.Spec)
	}
	if m.Labels["release"] != "stack" || m.Labels["scrape"] != "true" || m.Labels["app.kubernetes.io/name"] != v1.Name {
		t.Errorf("got the labels %v", m.Labels)
	}
}

func TestTheAlertsFire(t *testing.T) {
	promtool, err := binaries.Tool(t.Context(), "promtool")
	ok(t, err)
	dir := t.TempDir()
	ok(t, os.CopyFS(dir, os.DirFS("testdata")))
	ok(t, os.WriteFile(filepath.Join(dir, "rendered.yaml"), monitors(t, "", "PrometheusRule")["PrometheusRule"].Spec, 0o600))
	for _, args := range [][]string{{"check", "rules", "rendered.yaml"}, {"test", "rules", "alerts_test.yaml"}} {
		cmd := exec.CommandContext(t.Context(), promtool, args...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args[0], err, out)
		}
	}
}
