package sandbox_test

import (
	"errors"
	"strings"
	"testing"

	kubeletconfig "k8s.io/kubelet/config/v1beta1"
)

// extraAPIServerArg shows in every answer of the API server's /.well-known/openid-configuration.
const extraAPIServerArg = "--service-account-jwks-uri=https://keys.example"

func (c cluster) testHandEdits(t *testing.T) {
	if err := errors.Join(
		c.AddStaticPodFlag(t.Context(), "control-plane-1", "kube-scheduler", "--by-hand"),
		c.EditKubelet("worker-1", func(k *kubeletconfig.KubeletConfiguration) { k.ClusterDomain = "by-hand" }),
		c.SetArchitecture(t.Context(), "worker-2", "s390x"),
	); err != nil {
		t.Fatal(err)
	}
	c.wantHandEdits(t, true)
	c.await(t, "node/worker-2", "{.status.nodeInfo.architecture}", "s390x")
}

func (c cluster) testAfterUpgrade(t *testing.T) {
	c.wantHandEdits(t, false)
	if got := c.kubectl(t, "get", "--raw=/.well-known/openid-configuration"); !strings.Contains(got, "keys.example") {
		t.Errorf("the API server has lost %s: %s", extraAPIServerArg, got)
	}
}

func (c cluster) wantHandEdits(t *testing.T, want bool) {
	t.Helper()
	for _, path := range []string{"namespaces/kube-system/pods/kube-scheduler-control-plane-1", "nodes/worker-1/proxy/configz"} {
		if got := strings.Contains(c.kubectl(t, "get", "--raw=/api/v1/"+path), "by-hand"); got != want {
			t.Errorf("%s has the hand edit: %t, want %t", path, got, want)
		}
	}
}
