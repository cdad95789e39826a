package addon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"
)

// EndpointAnnotation is where kubeadm keeps an API server's "HOST:PORT", on its pod.
const EndpointAnnotation = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"

// objects is all that the decisions depend on. What the cluster lacks is nil or empty.
type objects struct {
	config      clusterConfig
	apiServers  []corev1.Pod
	proxy       *appsv1.DaemonSet
	proxyServer string
	dns         *appsv1.Deployment
	dnsService  *corev1.Service
}

type clusterConfig struct {
	ControlPlaneEndpoint string `json:"controlPlaneEndpoint"`
	Proxy                struct {
		Disabled bool `json:"disabled"`
	} `json:"proxy"`
	DNS struct {
		Disabled bool   `json:"disabled"`
		ImageTag string `json:"imageTag"`
	} `json:"dns"`
}

// Observe returns kube-proxy and CoreDNS. It fails if any read does, as a guess either way does harm.
func Observe(ctx context.Context, c kubernetes.Interface) ([]Addon, error) {
	o, err := read(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("see whose kube-proxy and CoreDNS the cluster runs: %w", err)
	}
	proxy := Addon{Name: KubeProxy, Object: "DaemonSet kube-system/" + KubeProxy, Disabled: o.config.Proxy.Disabled}
	dns := Addon{Name: CoreDNS, Object: "Deployment kube-system/" + CoreDNS, Disabled: o.config.DNS.Disabled}
	proxy.Treatment, proxy.Why = o.kubeProxy()
	dns.Treatment, dns.Why = o.coreDNS()
	return []Addon{proxy, dns}, nil
}

func read(ctx context.Context, c kubernetes.Interface) (o objects, err error) {
	configMaps := c.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	config, err := configMaps.Get(ctx, "kubeadm-config", metav1.GetOptions{})
	if err != nil {
		return o, err
	}
	if yaml.Unmarshal([]byte(config.Data["ClusterConfiguration"]), &o.config) != nil {
		return o, errors.New("kubeadm-config has no valid ClusterConfiguration") // The parser's message could quote a value.
	}
	var (
		proxyConfig *corev1.ConfigMap
		errs        [5]error
	)
	o.apiServers, errs[0] = apiServers(ctx, c)
	o.proxy, errs[1] = optional(c.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, KubeProxy, metav1.GetOptions{}))
	proxyConfig, errs[2] = optional(configMaps.Get(ctx, KubeProxy, metav1.GetOptions{}))
	o.dns, errs[3] = optional(c.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, CoreDNS, metav1.GetOptions{}))
	o.dnsService, errs[4] = optional(c.CoreV1().Services(metav1.NamespaceSystem).Get(ctx, "kube-dns", metav1.GetOptions{}))
	if proxyConfig != nil {
		o.proxyServer = serverOf(proxyConfig.Data["kubeconfig.conf"])
	}
	return o, cmp.Or(errs[:]...)
}

func apiServers(ctx context.Context, c kubernetes.Interface) ([]corev1.Pod, error) {
	pods, err := c.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "tier=control-plane,component=kube-apiserver"})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

func optional[T any](object *T, err error) (*T, error) {
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

func serverOf(kubeconfig string) string {
	config, err := clientcmd.Load([]byte(kubeconfig))
	if err != nil {
		return ""
	}
	if current := config.Contexts[config.CurrentContext]; current != nil && config.Clusters[current.Cluster] != nil {
		return config.Clusters[current.Cluster].Server
	}
	return ""
}

// kubeadmServers lists what kubeadm may write into kube-proxy's kubeconfig, which depends on the control plane that it runs on.
func (o objects) kubeadmServers() (servers []string) {
	host, port, err := net.SplitHostPort(o.config.ControlPlaneEndpoint)
	if err == nil {
		return []string{"https://" + net.JoinHostPort(host, port)}
	}
	host = strings.Trim(o.config.ControlPlaneEndpoint, "[]")
	for _, pod := range o.apiServers {
		if own, port, err := net.SplitHostPort(pod.Annotations[EndpointAnnotation]); err == nil {
			servers = append(servers, "https://"+net.JoinHostPort(cmp.Or(host, own), port))
		}
	}
	return servers
}
