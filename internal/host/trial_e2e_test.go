//go:build linux && e2e

package host

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

// TestKubeadmsDryRunGivesTheFutureConfiguration needs root, to give kubeadm an /etc and a /var/lib of its own.
func TestKubeadmsDryRunGivesTheFutureConfiguration(t *testing.T) {
	for _, u := range upgrades {
		for name, tt := range map[string]struct {
			task hosttask.Task
			want string
		}{
			"healthy":          {hosttask.Task{IgnorePreflightErrors: []string{"all"}}, ""},
			"a check fails":    {hosttask.Task{}, "refused: [ERROR IsPrivilegedUser]"},
			"a missing folder": {hosttask.Task{IgnorePreflightErrors: []string{"all"}, PatchesDir: "/etc/absent"}, "refused: could not apply patches"},
		} {
			t.Run(u.to+"/"+name, func(t *testing.T) {
				t.Parallel()
				tr, root := newTrial(t, u.to), workerFiles(t, u.from)
				tr.task.IgnorePreflightErrors, tr.task.PatchesDir, tr.kubeadmTemp = tt.task.IgnorePreflightErrors, tt.task.PatchesDir, root+"/etc/kubernetes/tmp"
				tr.enter = []string{"unshare", "--mount", "sh", "-ec", `mount --bind "$0/etc" /etc; mount --bind "$0/lib" /var/lib; exec "$@"`, root}
				if tt.task.IgnorePreflightErrors == nil {
					tr.enter = append(tr.enter, "unshare", "--user") // Not to be root fails a check on any machine.
				}
				k := kubelet{binary: filepath.Join(root, "kubelet")}
				script(t, k.binary, "echo Kubernetes v"+u.from)
				expectVerdict(t, tt.want, tr.kubeadm(t.Context(), k))
				if got := contentOf(tr.futureConfigFile()); tt.want == "" && !strings.Contains(got, "maxPods: 250") {
					t.Errorf("the future configuration is %q", got)
				}
				if got, left := contentOf(root+"/lib/kubelet/"+configFile), tr.kubeadmFolders(); got != "old" || len(left) > 0 {
					t.Errorf("the dry run has left the configuration %q, and the folders %q", got, left)
				}
			})
		}
	}
}

// workerFiles returns a folder with the files of a worker, whose API server only answers reads.
func workerFiles(t *testing.T, version string) string {
	root := t.TempDir()
	socket := "unix://" + filepath.Join(root, "no.sock")
	configMap := func(key, text string) []byte {
		return must(json.Marshal(corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, Data: map[string]string{key: text}}))
	}
	answers := map[string][]byte{
		"selfsubjectreviews": []byte(`{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview", "status": {"userInfo": {"username": "system:node:worker"}}}`),
		"version":            fmt.Appendf(nil, `{"gitVersion": "v%s"}`, version),
		"kubeadm-config":     configMap("ClusterConfiguration", "---\n{apiVersion: kubeadm.k8s.io/v1beta4, kind: ClusterConfiguration, kubernetesVersion: v"+version+"}"),
		"kubelet-config":     configMap("kubelet", "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 250"),
		"worker": must(json.Marshal(corev1.Node{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, ObjectMeta: metav1.ObjectMeta{
			Name: "worker", Labels: map[string]string{corev1.LabelHostname: "worker"}, Annotations: map[string]string{"kubeadm.alpha.kubernetes.io/cri-socket": socket},
		}})),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := answers[path.Base(r.URL.Path)]
		if r.Method != http.MethodGet && path.Base(r.URL.Path) != "selfsubjectreviews" {
			t.Errorf("the dry run has sent %s %s", r.Method, r.URL)
		}
		if answer == nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer)
	}))
	t.Cleanup(server.Close)
	for file, text := range map[string]string{
		"etc/kubernetes/kubelet.conf": fmt.Sprintf(`---
{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: %q}}], users: [{name: u, user: {}}]}`, server.URL),
		"lib/kubelet/" + configFile:   "old",
		"lib/kubelet/" + instanceFile: "---\n{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, containerRuntimeEndpoint: '" + socket + "'}",
	} {
		ok(t, os.MkdirAll(filepath.Dir(filepath.Join(root, file)), 0o700))
		ok(t, os.WriteFile(filepath.Join(root, file), []byte(text), 0o600))
	}
	return root
}
