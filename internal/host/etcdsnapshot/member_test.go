package etcdsnapshot

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/test/binaries"
)

func TestLocalMemberInKubeadmsManifests(t *testing.T) {
	kubeadm, dir := filepath.Join(must(binaries.Kubernetes(t.Context(), "1.34.3")), "kubeadm"), t.TempDir()
	config := write(t, dir, "kubeadm.yaml", []byte(`
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration: {name: n1, criSocket: "unix://`+dir+`/none.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
certificatesDir: /srv/pki
`))
	for _, phase := range [][]string{{"etcd", "local"}, {"control-plane", "apiserver"}} {
		cmd := exec.CommandContext(t.Context(), kubeadm, "init", "phase", phase[0], phase[1], "--dry-run", "--config", config)
		cmd.Env = []string{"KUBEADM_INIT_DRYRUN_DIR=" + dir}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("kubeadm: %v\n%s", err, out)
		}
	}
	want := Member{
		URL: "https://127.0.0.1:2379", CA: "/srv/pki/etcd/ca.crt",
		Cert: "/srv/pki/apiserver-etcd-client.crt", Key: "/srv/pki/apiserver-etcd-client.key",
	}
	if got, err := LocalMember(dir); got != want || err != nil {
		t.Errorf("LocalMember() = %+v, %v; want %+v", got, err, want)
	}
}

const (
	patchedEtcd = `
spec:
  containers:
  - {name: metrics, command: [proxy, "--advertise-client-urls=https://sidecar:1"]}
  - {name: etcd, command: [etcd, "--listen-client-urls=https://0.0.0.0:2379", "--advertise-client-urls=https://n2:2379"]}
`
	patchedAPIServer = `
spec:
  containers:
  - name: kube-apiserver
    command: [kube-apiserver, "--etcd-servers=https://n1:2379,https://n3:2379", --etcd-cafile=/old.crt, --etcd-certfile=/pki/client.crt]
    args: [--etcd-cafile, /pki/etcd/ca.crt, --etcd-keyfile=/pki-keys/client.key]
    volumeMounts: [{name: etcd, mountPath: /pki/etcd/, subPath: public}, {name: pki, mountPath: /pki}, {name: key, mountPath: /pki-keys/client.key}]
  volumes: [{name: pki, hostPath: {path: /srv/pki}}, {name: etcd, hostPath: {path: /srv/etcd}}, {name: key, hostPath: {path: /srv/api.key}}]
`
)

func TestLocalMemberInPatchedManifests(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "etcd.yaml", []byte(patchedEtcd))
	write(t, dir, "kube-apiserver.yaml", []byte(patchedAPIServer))
	want := Member{URL: "https://n2:2379", CA: "/srv/etcd/public/ca.crt", Cert: "/srv/pki/client.crt", Key: "/srv/api.key"}
	if got, err := LocalMember(dir); got != want || err != nil {
		t.Errorf("LocalMember() = %+v, %v; want %+v", got, err, want)
	}
}

func TestLocalMemberRefuses(t *testing.T) {
	for etcd, want := range map[string]string{
		"":                                   "waive the check EtcdSnapshot",
		"spec: [":                            "etcd.yaml: error converting YAML",
		"spec: {}":                           "no container named etcd",
		"spec: {containers: [{name: etcd}]}": "no --advertise-client-urls",
	} {
		dir := t.TempDir()
		write(t, dir, "kube-apiserver.yaml", []byte(patchedAPIServer))
		if etcd != "" {
			write(t, dir, "etcd.yaml", []byte(etcd))
		}
		if _, err := LocalMember(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %q: got the error %v, want %q", etcd, err, want)
		}
	}
}
