package addon_test

import (
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/shturval-updater/shturval-updater/internal/release/addon"
)

// cluster starts as kubeadm makes it. An object is removed by taking its name away.
type cluster struct {
	config, proxyConfig corev1.ConfigMap
	apiServer           corev1.Pod
	proxy               appsv1.DaemonSet
	dns                 appsv1.Deployment
	service             corev1.Service
}

func newCluster() *cluster {
	meta := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name, ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "kubeadm"}}}
	}
	running := func(image string) corev1.PodSpec {
		return corev1.PodSpec{
			Containers: []corev1.Container{{Image: "mirror:5000/p/" + image}}, NodeSelector: map[string]string{corev1.LabelOSStable: "linux"},
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		}
	}
	c := &cluster{}
	c.config.ObjectMeta, c.proxyConfig.ObjectMeta, c.apiServer.ObjectMeta = meta("kubeadm-config"), meta("kube-proxy"), meta("kube-apiserver-cp")
	c.proxy.ObjectMeta, c.dns.ObjectMeta, c.service.ObjectMeta = meta("kube-proxy"), meta("coredns"), meta("kube-dns")
	c.apiServer.Labels = map[string]string{"tier": "control-plane", "component": "kube-apiserver"}
	c.apiServer.Annotations = map[string]string{addon.EndpointAnnotation: "192.0.2.1:6443"}
	c.apiServer.Spec, c.proxy.Spec.Template.Spec, c.dns.Spec.Template.Spec = running("kube-apiserver:v1.36.8"), running("kube-proxy:v1.36.8"), running("coredns:v1.14.2")
	c.configure("", "https://192.0.2.1:6443")
	return c
}

func (c *cluster) configure(config, proxyServer string) {
	c.config.Data = map[string]string{"ClusterConfiguration": config}
	c.proxyConfig.Data = map[string]string{"kubeconfig.conf": `{kind: Config, apiVersion: v1, current-context: default,
  contexts: [{name: default, context: {cluster: default}}], clusters: [{name: default, cluster: {server: "` + proxyServer + `"}}]}`}
}

func (c *cluster) client() *fake.Clientset {
	var objects []runtime.Object
	for _, o := range []runtime.Object{&c.config, &c.proxyConfig, &c.apiServer, &c.proxy, &c.dns, &c.service} {
		if o.(metav1.Object).GetName() != "" {
			objects = append(objects, o)
		}
	}
	return fake.NewSimpleClientset(objects...)
}

func TestWhatKubeadmMayTouch(t *testing.T) {
	const kubeadm, image, alone = addon.ByKubeadm, addon.ImageOnly, addon.LeftAlone
	helm := map[string]string{"app.kubernetes.io/managed-by": "Helm"}
	for name, tt := range map[string]struct {
		change     func(*cluster)
		proxy, dns addon.Treatment
	}{
		"as kubeadm made it":        {func(*cluster) {}, kubeadm, kubeadm},
		"an endpoint":               {func(c *cluster) { c.configure("controlPlaneEndpoint: api:443", "https://api:443") }, kubeadm, kubeadm},
		"an endpoint with no port":  {func(c *cluster) { c.configure("controlPlaneEndpoint: api", "https://api:6443") }, kubeadm, kubeadm},
		"an IPv6 endpoint":          {func(c *cluster) { c.configure(`controlPlaneEndpoint: "2001:db8::1"`, "https://[2001:db8::1]:6443") }, kubeadm, kubeadm},
		"restored without managers": {func(c *cluster) { c.proxy.ManagedFields, c.dns.ManagedFields = nil, nil }, kubeadm, kubeadm},
		"both deleted":              {func(c *cluster) { c.proxy.Name, c.dns.Name = "", "" }, alone, alone},
		"both disabled":             {func(c *cluster) { c.configure("{proxy: {disabled: true}, dns: {disabled: true}}", "") }, alone, alone},
		"both from Helm":            {func(c *cluster) { c.proxy.Labels, c.dns.Labels = helm, helm }, alone, alone},
		"kubespray": {func(c *cluster) {
			c.configure("controlPlaneEndpoint: 192.0.2.1:6443", "https://127.0.0.1:6443")
			c.dns.Labels = map[string]string{"addonmanager.kubernetes.io/mode": "Reconcile"}
		}, image, alone},
		"an operator's proxy":      {func(c *cluster) { c.proxy.OwnerReferences = []metav1.OwnerReference{{Kind: "Network", Name: "n"}} }, alone, kubeadm},
		"applied with kubectl":     {func(c *cluster) { c.dns.ManagedFields[0].Manager = "kubectl-client-side-apply" }, kubeadm, alone},
		"another proxy's image":    {func(c *cluster) { c.proxy.Spec.Template.Spec.Containers[0].Image = "kube-router:v2" }, alone, kubeadm},
		"a proxy that is off":      {func(c *cluster) { c.proxy.Spec.Template.Spec.NodeSelector["non-calico"] = "true" }, image, kubeadm},
		"a proxy without its file": {func(c *cluster) { c.proxyConfig.Name = "" }, image, kubeadm},
		"DNS scaled to zero":       {func(c *cluster) { c.dns.Spec.Replicas = new(int32(0)) }, kubeadm, alone},
		"a build of CoreDNS":       {func(c *cluster) { c.dns.Spec.Template.Spec.Containers[0].Image = "coredns:v1.14.2-redis" }, kubeadm, alone},
		"another DNS Service":      {func(c *cluster) { c.service.Labels = helm }, kubeadm, alone},
		"no DNS Service":           {func(c *cluster) { c.service.Name = "" }, kubeadm, alone},
	} {
		c := newCluster()
		tt.change(c)
		got, err := addon.Observe(t.Context(), c.client())
		if err != nil || got[0].Treatment != tt.proxy || got[1].Treatment != tt.dns {
			t.Errorf("%s: got %+v, %v; want the treatments %d and %d", name, got, err, tt.proxy, tt.dns)
		}
	}
}

func TestAFailedReadIsNoAbsence(t *testing.T) {
	for _, resource := range []string{"configmaps", "pods", "daemonsets", "deployments", "services"} {
		client := newCluster().client()
		client.PrependReactor("*", resource, func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("no answer") })
		if got, err := addon.Observe(t.Context(), client); err == nil {
			t.Errorf("without %s: got %+v", resource, got)
		}
	}
}

func TestKubeProxyNeverGetsAheadOfAnAPIServer(t *testing.T) {
	for apiServer, want := range map[string]string{"v1.36.8": "v1.36.8", "v1.37.2": "v1.37.2"} {
		c := newCluster()
		c.apiServer.Spec.Containers[0].Image = "kube-apiserver:" + apiServer
		client := c.client()
		if err := addon.SetProxyImage(t.Context(), client, "mirror:5000/p/kube-proxy:v1.37.2"); err != nil {
			t.Fatal(err)
		}
		proxy, err := client.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(t.Context(), addon.KubeProxy, metav1.GetOptions{})
		if err != nil || !strings.HasSuffix(proxy.Spec.Template.Spec.Containers[0].Image, ":"+want) {
			t.Errorf("with an API server on %s: got %v, %v", apiServer, proxy.Spec.Template.Spec.Containers, err)
		}
	}
}
