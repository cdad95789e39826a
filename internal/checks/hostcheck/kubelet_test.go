package hostcheck

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

// apiServer answers by the last element of the path, and leaves any other request waiting.
type apiServer struct {
	delay   time.Duration
	bodies  map[string]string
	codes   map[string]int
	metrics atomic.Int32
}

func (s *apiServer) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := parallel.Sleep(r.Context(), s.delay); err != nil {
		return nil, err
	}
	name := path.Base(r.URL.Path)
	if name == "metrics" {
		s.metrics.Add(1)
	}
	body, ok := s.bodies[name]
	if !ok {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(cmp.Or(s.codes[name], http.StatusOK))
	fmt.Fprint(w, body)
	return w.Result(), nil
}

func (s *apiServer) input(workers int, version string) Input {
	in := Input{Kubernetes: []string{version}, Client: must(kubernetes.NewForConfig(&rest.Config{Host: "http://127.0.0.1", Transport: s}))}
	for i := range workers {
		in.Nodes = append(in.Nodes, kubeadm.Node{Name: fmt.Sprintf("n%04d", i), Ready: true})
	}
	return in
}

func healthy() *apiServer {
	const disk = `{"availableBytes": 5000000000, "capacityBytes": 10000000000}`
	return &apiServer{bodies: map[string]string{
		"kubelet-config": `{"data": {"kubelet": "kind: KubeletConfiguration"}}`,
		"cmdline":        "/usr/bin/kubelet\x00--config=/var/lib/kubelet/config.yaml",
		"configz":        `{"kubeletconfig": {}}`,
		"summary":        `{"node": {"fs": ` + disk + `, "runtime": {"imageFs": ` + disk + `}}}`,
		"metrics":        "kubelet_cgroup_version_x 1\n# TYPE kubelet_cgroup_version gauge\nkubelet_cgroup_version 2\n",
	}}
}

func TestThousandsOfKubelets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := healthy()
		expect(t, Run(t.Context(), server.input(500, "1.34.3")))
		if asked := server.metrics.Load(); asked != 0 {
			t.Errorf("asked for /metrics %d times on a route that does not need it", asked)
		}
		delete(server.bodies, "configz")
		delete(server.bodies, "summary")
		start := time.Now()
		const all = "Nodes n0000, n0001, n0002, n0003, n0004 and 4995 more"
		expect(t, Run(t.Context(), server.input(5000, "1.34.3")),
			"DiskSpace CheckUnknown "+all+": no answer", "KubeletSettings CheckUnknown "+all+": no answer", "RemovedSettings CheckUnknown "+all+": no answer")
		if took := time.Since(start); took != overallTimeout {
			t.Errorf("took %s on the fake clock, want %s", took, overallTimeout)
		}
	})
}

func TestTheLastOfThousandsOfSlowKubeletsIsChecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := healthy()
		server.delay = 300 * time.Millisecond
		expect(t, Run(t.Context(), server.input(5000, "1.34.3")))
		server.delay = 1500 * time.Millisecond
		start := time.Now()
		if Run(t.Context(), server.input(5000, "1.34.3")); time.Since(start) > longest+overallTimeout {
			t.Errorf("slower ones take %s on the fake clock", time.Since(start))
		}
	})
}

func TestErrorIsNotATimeout(t *testing.T) {
	server := healthy()
	server.codes = map[string]int{"summary": http.StatusInternalServerError}
	expect(t, Run(t.Context(), server.input(2, "1.34.3")), "DiskSpace CheckUnknown Nodes n0000, n0001: answered with the error 500 Internal Server Error")
}

func TestOddAnswers(t *testing.T) {
	threshold := func(value string) string {
		return `{"kubeletconfig": {"evictionHard": {"nodefs.available": "` + value + `"}}}`
	}
	const edited = "KubeletSettings KubeletEdited Node n0000: evictionHard.nodefs.available"
	const config = " CheckUnknown ConfigMap kube-system/kubelet-config: no valid configuration"
	for _, tt := range []struct {
		name, path, body string
		want             []string
	}{
		{"no cgroup metric", "metrics", "up 1\n", []string{"Cgroups CheckUnknown Node n0000: /metrics does not tell"}},
		{"no cgroups", "metrics", "kubelet_cgroup_version 0\n", []string{"Cgroups CheckUnknown Node n0000: /metrics does not tell"}},
		{"no settings", "configz", "<html>", []string{"KubeletSettings CheckUnknown Node n0000: /configz does not tell", "RemovedSettings CheckUnknown Node n0000: /configz"}},
		{"no summary", "summary", "{}", []string{"DiskSpace CheckUnknown Node n0000: /stats/summary does not tell"}},
		{"no image disk", "summary", `{"node": {"fs": {"availableBytes": 5000000000, "capacityBytes": 5000000000}}}`, []string{"DiskSpace CheckUnknown Node n0000: container images"}},
		{"a threshold in bytes", "configz", threshold("4Gi"), []string{"DiskSpace DiskSpaceLow Node n0000: 1 GiB", edited}},
		{"a threshold turned off", "configz", threshold("100%"), []string{edited}},
		{"a broken ConfigMap", "kubelet-config", `{"data": {"kubelet": "syncFrequency: ` + secret + `"}}`, []string{"Cgroups" + config, "KubeletSettings" + config, "RemovedSettings" + config}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			server := healthy()
			server.bodies[tt.path] = tt.body
			expect(t, Run(t.Context(), server.input(1, "1.35.0")), tt.want...)
		})
	}
}
