package scale

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// usage is what the updater's process has taken since its start.
type usage struct {
	reads, writes, cpu float64
	resident, peak     uint64
}

func (c *cluster) usage() (u usage) {
	var pods corev1.PodList
	must(c.b, c.api.List(c.b.Context(), &pods, client.InNamespace(v1.Namespace), client.MatchingLabels{"app.kubernetes.io/component": "controller"}))
	if pod := pods.Items[0]; len(pods.Items) != 1 || pod.Status.ContainerStatuses[0].RestartCount > 0 {
		c.b.Fatalf("the updater has restarted: %+v", pod.Status)
	}
	request, err := http.NewRequestWithContext(c.b.Context(), http.MethodGet, "http://"+net.JoinHostPort(pods.Items[0].Status.PodIP, "8080")+"/metrics", nil)
	must(c.b, err)
	response, err := http.DefaultClient.Do(request)
	must(c.b, err)
	defer func() { _ = response.Body.Close() }()
	for _, m := range c.metric(response.Body, "rest_client_requests_total") {
		if label(m, "method") == http.MethodGet {
			u.reads += m.GetCounter().GetValue()
		} else {
			u.writes += m.GetCounter().GetValue()
		}
	}
	process, err := procfs.NewProc(c.UpdaterPIDs()[0])
	must(c.b, err)
	stat, err := process.Stat()
	must(c.b, err)
	status, err := process.NewStatus()
	must(c.b, err)
	u.cpu, u.resident, u.peak = stat.CPUTime(), status.VmRSS, status.VmHWM
	return u
}

func (c *cluster) metric(text io.Reader, name string) []*dto.Metric {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(text)
	must(c.b, err)
	return families[name].GetMetric()
}

func label(m *dto.Metric, name string) string {
	return m.GetLabel()[slices.IndexFunc(m.GetLabel(), func(l *dto.LabelPair) bool { return l.GetName() == name })].GetValue()
}

// allWrites counts by resource what anybody has written to the API server.
func (c *cluster) allWrites() map[string]float64 {
	text, err := c.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(c.b.Context())
	must(c.b, err)
	writes := map[string]float64{}
	for _, m := range c.metric(bytes.NewReader(text), "apiserver_request_total") {
		if !slices.Contains([]string{"GET", "LIST", "WATCH", "CONNECT"}, label(m, "verb")) {
			writes[label(m, "resource")] += m.GetCounter().GetValue()
		}
	}
	return writes
}

func (c *cluster) watchIdle() {
	before, from := c.allWrites(), c.usage()
	time.Sleep(*idleTime)
	written, to := map[string]float64{}, c.usage()
	for resource, n := range c.allWrites() {
		if n > before[resource] {
			written[resource] = n - before[resource]
		}
	}
	c.say("idle for %s: the updater has made %.0f reads and %.0f writes with %.2f s of CPU; all writes in the cluster: %v",
		*idleTime, to.reads-from.reads, to.writes-from.writes, to.cpu-from.cpu, written)
}
