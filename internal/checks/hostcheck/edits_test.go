package hostcheck

import (
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

type edit func(*corev1.PodSpec)

func add(args ...string) edit {
	return func(s *corev1.PodSpec) { s.Containers[0].Command = append(s.Containers[0].Command, args...) }
}

// replace removes the flag with this name, and adds args.
func replace(name string, args ...string) edit {
	return func(s *corev1.PodSpec) {
		s.Containers[0].Command = slices.DeleteFunc(s.Containers[0].Command, func(arg string) bool { return strings.HasPrefix(arg, name+"=") })
		add(args...)(s)
	}
}

func variable(name string) edit {
	return func(s *corev1.PodSpec) { s.Containers[0].Env = []corev1.EnvVar{{Name: name, Value: secret}} }
}

func volume(s *corev1.PodSpec) {
	s.Volumes = append(s.Volumes, corev1.Volume{Name: "audit", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/" + secret}}})
	s.Containers[0].VolumeMounts = append(s.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "audit", MountPath: "/" + secret})
}

func TestHandEditsOfRealManifests(t *testing.T) {
	d := newDryRun(t, "1.34.3", "plain", "192.0.2.1")
	untouched := d.manifests(t)
	const server, edited = "kube-apiserver", "StaticPods StaticPodEdited Node cp: "
	for _, tt := range []struct {
		name, component string
		edit            edit
		config, want    string
	}{
		{"added flags", server, add("--oidc-client-id="+secret, "--audit-log-path=-"), "", edited + ": --audit-log-path, --oidc-client-id;"},
		{"values apart from their flags", server, add("--token", "-"+secret, "--a "+secret, "--b"), "", edited + ": --a, --b, --token;"},
		{"flags in args", server, func(s *corev1.PodSpec) { s.Containers[0].Args = []string{"-v=4"} }, "", edited + ": --v;"},
		{"a changed flag", server, replace("--enable-admission-plugins", "--enable-admission-plugins="+secret), "", edited + "apiServer.extraArgs"},
		{"a repeated flag", server, add("--service-account-issuer=" + secret), "", edited + ": --service-account-issuer;"},
		{"another address", server, replace("--advertise-address", "--advertise-address=192.0.2.9"), "", edited + ": --advertise-address;"},
		{"another value than configured", server, add("--a=" + secret), "apiServer: {extraArgs: {a: b}}", edited + ": --a;"},
		{"a removed flag", "kube-scheduler", replace("--bind-address"), "", edited + "the removal of --bind-address"},
		{"open metrics", "etcd", replace("--listen-metrics-urls", "--listen-metrics-urls=http://0.0.0.0:2381"), "", edited + "etcd.local.extraArgs"},
		{"a volume", server, volume, "", edited + "apiServer.extraVolumes"},
		{"etcd's data after a restore", "etcd", func(s *corev1.PodSpec) { s.Volumes[1].HostPath.Path = "/" + secret }, "", edited + ": etcd-data;"},
		{"a variable", "kube-controller-manager", variable("TOKEN"), "", edited + "controllerManager.extraEnvs"},
		{"a proxy", server, variable("no_proxy"), "", "StaticPods CheckUnknown Node cp: no_proxy"},
		{"a sidecar", server, func(s *corev1.PodSpec) { s.InitContainers = []corev1.Container{{Name: "kms"}} }, "", edited + "the container kms"},
		{"a wrapper", server, func(s *corev1.PodSpec) { s.Containers[0].Command = []string{"sh", "-c", secret} }, "", edited + "the command"},
		{"host aliases", server, func(s *corev1.PodSpec) { s.HostAliases = []corev1.HostAlias{{IP: secret}} }, "", edited + "hostAliases"},
		{"a memory limit", server, func(s *corev1.PodSpec) {
			s.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("8Gi")}
		}, "", edited + ": resources;"},
		{"a patient probe", "etcd", func(s *corev1.PodSpec) { s.Containers[0].LivenessProbe.FailureThreshold = 60 }, "", edited + ": livenessProbe;"},
		{"a removed probe", server, func(s *corev1.PodSpec) { s.Containers[0].LivenessProbe = nil }, "", edited + ": livenessProbe;"},
		{"a probe that needs no anonymous login", server, func(s *corev1.PodSpec) {
			s.Containers[0].ReadinessProbe.ProbeHandler = corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{}}
		}, "", edited + ": readinessProbe;"},
		{"another user", "etcd", func(s *corev1.PodSpec) { s.SecurityContext.RunAsUser = new(int64(999)) }, "", edited + ": securityContext;"},
		{"the same request spelt otherwise", server, func(s *corev1.PodSpec) {
			s.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("0.25")
		}, "", ""},
		// "kubeadm join" has no dry run without root. These are the two flags in which its manifest differs.
		{"a joined member", "etcd", replace("--initial-cluster", "--initial-cluster=a=https://a:2380,cp=https://cp:2380", "--initial-cluster-state=existing"), "", ""},
		{"an external CA", "kube-controller-manager", replace("--cluster-signing-key-file", "--cluster-signing-key-file="), "", ""},
		{"the same flag spelt otherwise", server, replace("--allow-privileged", "--allow-privileged"), "", ""},
		{"a change on its way to the node", server, add(), "apiServer: {extraArgs: {a: b, authorization-mode: RBAC}}", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			pods := maps.Clone(untouched)
			pods[tt.component] = pods[tt.component].DeepCopy()
			tt.edit(&pods[tt.component].Spec)
			expect(t, staticPodFindings(t, d.clusterConfig+tt.config, pods), slices.Collect(strings.Lines(tt.want))...)
		})
	}
}
