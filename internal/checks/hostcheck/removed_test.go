package hostcheck

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/release/addon"
)

func TestWhatTheNewKubeletRefusesOrKeeps(t *testing.T) {
	const (
		kubeadms, own = "--config=/var/lib/kubelet/config.yaml", "--config /etc/kubernetes/kubelet-config.yaml"
		gate          = `"featureGates": {"SidecarContainers": true}`
		inConfigMap   = "RemovedSettings FeatureGateRemoved ConfigMap kube-system/kubelet-config: SidecarContainers, which does not exist in Kubernetes 1.37.2"
		onNode        = "RemovedSettings FeatureGateRemoved Node n0000: on the node"
	)
	for name, tt := range map[string]struct {
		flags, running, shared string
		want                   []string
	}{
		"kubeadm's pause flag":                            {flags: kubeadms + " --pod-infra-container-image=pause"},
		"a removed flag":                                  {flags: kubeadms + " --containerd " + secret, want: []string{"RemovedSettings FlagRemoved Node n0000: --containerd, which does not exist in Kubernetes 1.37.2"}},
		"a gate in the ConfigMap":                         {kubeadms, gate, gate, []string{inConfigMap}},
		"a gate as a flag":                                {flags: kubeadms + " --feature-gates=SidecarContainers=true", want: []string{onNode}},
		"a locked gate":                                   {kubeadms, "", `"featureGates": {"NodeSwap": false}`, []string{"RemovedSettings FeatureGateLocked ConfigMap kube-system/kubelet-config: locked to true in Kubernetes 1.36.8"}},
		"kubespray's own file":                            {own, `"maxPods": 250`, gate, nil},
		"a gate in kubespray's one":                       {own, gate, "", []string{onNode}},
		"a gate that has been taken out of the ConfigMap": {kubeadms, gate, "", []string{"RemovedSettings FeatureGateRemoved Node n0000: the upgrade takes it out"}},
		"a gate that a drop-in may set":                   {kubeadms + " --config-dir=/d", gate, "", []string{"RemovedSettings CheckUnknown Node n0000: SidecarContainers"}},
		"events lose their limit":                         {kubeadms, "", `"eventRecordQPS": 0`, []string{"RemovedSettings BehaviorChanges Node n0000: no limit"}},
	} {
		t.Run(name, func(t *testing.T) {
			server := healthy()
			server.bodies["cmdline"] = strings.ReplaceAll("/usr/bin/kubelet "+tt.flags, " ", "\x00")
			server.bodies["configz"] = `{"kubeletconfig": {` + tt.running + `}}`
			server.bodies["kubelet-config"] = `{"data": {"kubelet": "{` + strings.ReplaceAll(tt.shared, `"`, "") + `}"}}`
			server.bodies["csidrivers"] = "{}"
			in := server.input(1, "1.36.8")
			in.Kubernetes, in.Nodes[0].Kubelet = append(in.Kubernetes, "1.37.2"), version.MustParseGeneric("1.35.1")
			found := Run(t.Context(), in)
			expect(t, found, tt.want...)
			if check, _ := found.Judge(v1.CheckRemovedSettings); slices.Contains(tt.want, inConfigMap) && check.Result != v1.CheckFailed {
				t.Errorf("the check is %+v", check)
			}
		})
	}
}

func TestWhatTheNewControlPlaneRefuses(t *testing.T) {
	const config = " ConfigMap kube-system/kubeadm-config: "
	etcdOf := map[string]string{"1.34.3": "3.6.5-0", "1.36.8": "3.6.8-0", "1.37.2": "3.7.0-0"}
	for name, tt := range map[string]struct {
		to, config, etcd, schedulerFlag, patches string
		want                                     []string
	}{
		"healthy":           {to: "1.36.8", etcd: "3.6.6-0", config: "etcd: {local: {extraArgs: {experimental-a: b}}}"},
		"kubeadm's own way": {to: "1.37.2", etcd: "3.6.8-0", want: []string{"EtcdVersion EtcdPatchLow Node cp: 3.6.11"}},
		"a skipped minor":   {to: "1.37.2", etcd: "3.5.32-0", want: []string{"EtcdVersion EtcdMinorSkipped Node cp: from 3.5.32 to 3.7.0"}},
		"an old pinned etcd": {to: "1.36.8", etcd: "3.5.32-0", config: "etcd: {local: {imageTag: 3.5.32-0}}",
			want: []string{"EtcdVersion EtcdWouldNotStart" + config + "imageTag"}},
		"the same, earlier": {to: "1.34.3", etcd: "3.5.32-0", config: "etcd: {local: {imageTag: 3.5.32-0}}"},
		"an experimental flag": {to: "1.37.2", etcd: "3.6.11-0", config: "etcd: {local: {extraArgs: [{name: experimental-a, value: " + secret + "}]}}",
			want: []string{"EtcdVersion EtcdWouldNotStart" + config + "experimental-a"}},
		"external etcd": {to: "1.37.2", etcd: "3.5.1-0", config: "etcd: {external: {}}"},
		"v1beta3":       {to: "1.37.2", config: "apiVersion: kubeadm.k8s.io/v1beta3", want: []string{"RemovedSettings KubeadmConfigTooOld" + config + "migrate"}},
		"a gate, named once": {to: "1.37.2", config: "scheduler: {extraArgs: {feature-gates: SidecarContainers=true}}", schedulerFlag: "--feature-gates=SidecarContainers=true",
			want: []string{"RemovedSettings FeatureGateRemoved" + config + "scheduler.extraArgs"}},
		"a gate that a patch may set": {to: "1.37.2", schedulerFlag: "--feature-gates=SidecarContainers=true", patches: "/patches",
			want: []string{"RemovedSettings CheckUnknown Node cp: unless a patch in /patches"}},
		"an unknown minor": {to: "1.99.0", config: "scheduler: {extraArgs: {feature-gates: A=true}}", want: []string{"RemovedSettings CheckUnknown Kubernetes 1.99.0: tried on the nodes"}},
	} {
		t.Run(name, func(t *testing.T) {
			pod := func(container corev1.Container) corev1.Pod {
				return corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}}
			}
			c := &checker{Input: Input{Kubernetes: []string{tt.to}, Etcd: etcdOf, PatchesDir: tt.patches}}
			cp := controlPlanes{config: configOf(t, tt.config), pods: map[string]map[string]corev1.Pod{"cp": {
				"etcd":           pod(corev1.Container{Name: "etcd", Image: "mirror:5000/etcd:" + tt.etcd}),
				"kube-scheduler": pod(corev1.Container{Name: "kube-scheduler", Command: []string{"kube-scheduler", tt.schedulerFlag}}),
			}}}
			c.checkControlPlaneSettings(cp)
			c.checkEtcd(cp)
			c.checkUnknownMinors()
			expect(t, c.found.list(), tt.want...)
		})
	}
}

func configOf(t *testing.T, text string) *clusterConfig {
	config := &clusterConfig{}
	check(t, yaml.Unmarshal([]byte(text), config))
	return config
}

func TestWhatVolumesAndKubeProxyMeet(t *testing.T) {
	proxy := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: addon.KubeProxy}
	client := fake.NewClientset(
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "flex"}, Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{FlexVolume: &corev1.FlexPersistentVolumeSource{}},
		}},
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "other"}},
		&storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: "labels"}, Spec: storagev1.CSIDriverSpec{SELinuxMount: new(true)}},
		&appsv1.DaemonSet{ObjectMeta: proxy},
		&corev1.ConfigMap{ObjectMeta: proxy, Data: map[string]string{"config.conf": "featureGates: {SidecarContainers: true}"}},
	)
	found := func(from, to, config string) *checker {
		c := &checker{Input: Input{Client: client, Kubernetes: []string{to}, Nodes: []kubeadm.Node{{Kubelet: version.MustParseGeneric(from)}}}}
		c.checkFlexVolumes(t.Context(), configOf(t, config))
		c.noteSELinuxMount(t.Context())
		c.checkProxySettings(t.Context(), addon.Addon{Name: addon.KubeProxy})
		return c
	}
	expect(t, found("1.35.1", "1.36.8", "").found.list(), "StaticPods FlexVolumeDropped PersistentVolumes flex: extraVolumes")
	expect(t, found("1.35.1", "1.36.8", "controllerManager: {extraVolumes: [{mountPath: "+defaultFlexVolumeDir+"/}]}").found.list())
	expect(t, found("1.36.8", "1.37.2", "").found.list(),
		"RemovedSettings BehaviorChanges CSIDriver labels: SELinux", "RemovedSettings FeatureGateRemoved ConfigMap kube-system/kube-proxy: SidecarContainers")
}

func TestAFixedConfigurationIsNoEdit(t *testing.T) {
	const gates = "--feature-gates=SidecarContainers=true,MemoryQoS=true"
	for _, tt := range []struct {
		component   int
		flag, extra string
		edited      bool
	}{
		{2, gates, "scheduler: {extraArgs: {feature-gates: MemoryQoS=true}}", false},
		{2, gates, "", true},
		{1, "--concurrent-service-syncs=2", "", false},
		{1, "--concurrent-gc-syncs=2", "", true},
		{3, "--experimental-max-learners=2", `etcd: {local: {extraArgs: {max-learners: "2"}}}`, false},
		{3, "--experimental-max-learners=2", "", true},
	} {
		c, config := &checker{Input: Input{Kubernetes: []string{"1.37.2"}}}, configOf(t, tt.extra)
		name := config.components("")[tt.component].name
		c.checkControlPlane("cp", config, map[string]corev1.Pod{name: {Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: name, Command: []string{name, tt.flag}}}}}})
		if edited := strings.Contains(fmt.Sprint(c.found.list()), "has flags that"); edited != tt.edited {
			t.Errorf("%+v: got %v", tt, c.found.list())
		}
	}
}
