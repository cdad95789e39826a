package hostcheck

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/loopback"
)

// dryRun is the real kubeadm with a configuration from testdata. It writes only into dir.
type dryRun struct {
	binaries, dir, clusterConfig string
}

func newDryRun(t *testing.T, version, name, address string) dryRun {
	cluster := string(must(os.ReadFile(filepath.Join("testdata", name+".yaml")))) + "kind: ClusterConfiguration\nkubernetesVersion: v" + version + "\n"
	var meta metav1.TypeMeta
	check(t, yaml.Unmarshal([]byte(cluster), &meta))
	d := dryRun{must(binaries.Kubernetes(t.Context(), version)), t.TempDir(), cluster}
	check(t, os.WriteFile(d.path("input"), fmt.Appendf(nil, `%s---
apiVersion: %s
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: %q, bindPort: 8443}
nodeRegistration: {name: cp, criSocket: "unix://%s"}
`, cluster, meta.APIVersion, address, d.path("no.sock")), 0o600))
	return d
}

func (d dryRun) path(name string) string { return filepath.Join(d.dir, name) }

func (d dryRun) command(t *testing.T, binary string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), filepath.Join(d.binaries, binary), args...)
	cmd.Env = []string{"KUBEADM_INIT_DRYRUN_DIR=" + d.dir, "TMPDIR=" + d.dir}
	return cmd
}

func (d dryRun) phase(t *testing.T, phase string) {
	args := append(strings.Fields("init phase "+phase), "--dry-run", "--config", d.path("input"))
	if out, err := d.command(t, "kubeadm", args...).CombinedOutput(); err != nil {
		t.Fatalf("kubeadm %s: %v\n%s", phase, err, out)
	}
}

// manifests returns the static pods by component, as the mirror pods of the node "cp".
func (d dryRun) manifests(t *testing.T) map[string]*corev1.Pod {
	d.phase(t, "control-plane all")
	d.phase(t, "etcd local")
	pods := map[string]*corev1.Pod{}
	for _, file := range must(filepath.Glob(d.path("*.yaml"))) {
		pod := &corev1.Pod{}
		check(t, yaml.Unmarshal(must(os.ReadFile(file)), pod))
		pod.Spec.NodeName = "cp"
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, corev1.MirrorPodAnnotationKey, "")
		pods[pod.Name] = pod
	}
	return pods
}

func staticPodFindings(t *testing.T, clusterConfig string, pods map[string]*corev1.Pod) report.Findings {
	client := fake.NewClientset(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"},
		Data:       map[string]string{"ClusterConfiguration": clusterConfig},
	})
	for _, pod := range pods {
		check(t, client.Tracker().Add(pod))
	}
	c := &checker{Input: Input{Client: client, Nodes: []kubeadm.Node{{Name: "cp", ControlPlane: true}}}}
	cp, _ := c.readControlPlanes(t.Context())
	c.checkStaticPods(cp)
	return c.found.list()
}

func TestWhatKubeadmWritesIsNoEdit(t *testing.T) {
	const v4, v6 = "192.0.2.1", "2001:db8::1"
	for _, version := range binaries.Tried() {
		for name, address := range map[string]string{
			"plain": v4, "extras": v4, "v1beta3": v4, "external-etcd": v4, "dual-stack": v6, "feature-gates": v4,
		} {
			if name == "v1beta3" && minorOf(version) >= v1beta4Minor {
				continue
			}
			t.Run(version+"/"+name, func(t *testing.T) {
				d := newDryRun(t, version, name, address)
				expect(t, staticPodFindings(t, d.clusterConfig, d.manifests(t)))
			})
		}
	}
}

func TestARealKubeletOnKubeadmsFileHasNoEdit(t *testing.T) {
	for _, version := range binaries.Tried() {
		t.Run(version, func(t *testing.T) {
			d := newDryRun(t, version, "plain", "192.0.2.1")
			d.phase(t, "kubelet-start")
			shared := settingsOf(t, string(must(os.ReadFile(d.path("config.yaml")))))
			running := d.kubeletSettings(t)
			// The test has had to move these files.
			running.Authentication.X509 = shared.Authentication.X509
			running.TLSCertFile, running.TLSPrivateKeyFile = "", ""
			if lost := lostSettings(running, shared, ""); len(lost) > 0 {
				t.Errorf("lost %q, want nothing", lost)
			}
			if running.MaxPods != kubeletDefaults.MaxPods || len(running.EvictionHard) == 0 {
				t.Errorf("the kubelet has logged no defaults: %+v", running)
			}
		})
	}
}

// kubeletSettings has the real kubelet log what /configz would serve. For want of a lock file,
// it then ends before it touches the host.
func (d dryRun) kubeletSettings(t *testing.T) *kubeletconfig.KubeletConfiguration {
	identity := must(loopback.NewCertificate())
	check(t, os.WriteFile(d.path("tls.crt"), identity.Cert, 0o600), os.WriteFile(d.path("tls.key"), identity.Key, 0o600))
	out, err := d.command(t, "kubelet", "--exit-on-lock-contention", "--fail-cgroupv1=false", "-v=5", "--logging-format=json",
		"--config", d.path("config.yaml"), "--root-dir", d.path("root"), "--client-ca-file", d.path("tls.crt"),
		"--tls-cert-file", d.path("tls.crt"), "--tls-private-key-file", d.path("tls.key")).CombinedOutput()
	for line := range bytes.Lines(out) {
		var entry struct {
			Configuration *kubeletconfig.KubeletConfiguration
			// Config is YAML, from 1.37 on.
			Config string
		}
		if json.Unmarshal(line, &entry) == nil && entry.Configuration != nil {
			return entry.Configuration
		} else if entry.Config != "" {
			return settingsOf(t, entry.Config)
		}
	}
	t.Fatalf("the kubelet logged no configuration: %v\n%s", err, out)
	return nil
}
