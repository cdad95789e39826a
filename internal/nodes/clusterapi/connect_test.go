package clusterapi

import (
	"fmt"
	"strings"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

func TestAKubeconfigMustHoldItsOwnCredentials(t *testing.T) {
	kubeconfig := func(cluster, user string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
clusters: [{name: c, cluster: {server: "https://management.example.com", %s}}], users: [{name: u, user: {%s}}]}`, cluster, user)
	}
	clean := kubeconfig("", "token: hush")
	for text, want := range map[string]string{
		clean: "",
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"):   "",
		kubeconfig("", "exec: {command: login}"):             "from a command or a file",
		kubeconfig("", "tokenFile: /token"):                  "from a command or a file",
		kubeconfig("", "client-key: /key"):                   "from a command or a file",
		kubeconfig("certificate-authority: /ca", ""):         "CA from a file",
		strings.Replace(clean, "current-context: c,", "", 1): "current-context",
		kubeconfig("", "token: [hush]"):                      "holds no kubeconfig",
		"":                                                   "holds no kubeconfig",
	} {
		config, err := parseKubeconfig([]byte(text))
		if want == "" && (err != nil || config.BearerToken != "hush") || want != "" && (err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush")) {
			t.Errorf("%s\ngives the error %v, want %q", text, err, want)
		}
	}
}

func TestOneNodeCannotPointToAnotherCluster(t *testing.T) {
	of := func(cluster string) kubeadm.Node {
		return kubeadm.Node{Annotations: map[string]string{clusterv1.ClusterNamespaceAnnotation: "fleet", clusterv1.ClusterNameAnnotation: cluster}}
	}
	if got := clusterOf([]kubeadm.Node{of("other"), {}, {}, {}, of("ours"), of("ours")}); got.String() != "fleet/ours" {
		t.Errorf("clusterOf() = %s", got)
	}
}
