// Package clusterapi finds the Cluster API objects of this cluster, here or in a management cluster,
// and makes the few changes to them that cycling and repair need.
package clusterapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const (
	kubeconfigKey  = "value" // as in Cluster API's own kubeconfig Secrets
	requestTimeout = 15 * time.Second
)

var (
	// ErrAbsent means that Cluster API has no part in this cluster.
	ErrAbsent = errors.New("no node belongs to a Cluster API machine")
	// ErrElsewhere means that the nodes have Machines, in a management cluster that the updater was not told of.
	ErrElsewhere = errors.New("the nodes' Machines are not in this cluster; set spec.clusterAPI.kubeconfigSecret in the ShturvalUpdate")
)

// Unused reports whether an error only says that there are no Machines to work with.
func Unused(err error) bool { return errors.Is(err, ErrAbsent) || errors.Is(err, ErrElsewhere) }

// API is the management cluster, narrowed to one Cluster.
type API struct {
	client  client.Client
	cluster client.ObjectKey
	local   bool
	// lists reads MachineDeployments, MachineSets and Machines. cached may stand in for it.
	lists, cached client.Reader
}

// address is where a Cluster is.
type address struct {
	config  *rest.Config
	cluster client.ObjectKey
	// secret identifies the kubeconfig's content. It is empty for this cluster.
	secret string
}

// Observe connects, and observes once. It uses the permissions of local, or those in the kubeconfig Secret.
func Observe(ctx context.Context, local *rest.Config, secrets client.Reader, settings v1.ClusterAPISettings, nodes []kubeadm.Node) (*API, *Inventory, error) {
	at, err := locate(ctx, local, secrets, settings, clusterOf(nodes))
	if err != nil {
		return nil, nil, err
	}
	api, err := at.connect()
	if err != nil {
		return nil, nil, err
	}
	inventory, err := api.Observe(ctx, nodes)
	return api, inventory, err
}

func (at address) connect() (*API, error) {
	known, err := kubeclient.Scheme()
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(at.config)
	config.Timeout = requestTimeout
	c, err := client.New(config, client.Options{Scheme: known})
	if err != nil {
		return nil, fmt.Errorf("connect to the management cluster: %w", err)
	}
	return &API{client: c, cluster: at.cluster, local: at.secret == "", lists: c, cached: c}, nil
}

func locate(ctx context.Context, local *rest.Config, secrets client.Reader, settings v1.ClusterAPISettings, cluster client.ObjectKey) (address, error) {
	at := address{config: local, cluster: cluster}
	if at.cluster.Name == "" {
		return at, ErrAbsent
	} else if settings.KubeconfigSecret == "" {
		return at, nil
	}
	secret := &corev1.Secret{}
	err := secrets.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: settings.KubeconfigSecret}, secret)
	if apierrors.IsNotFound(err) {
		err = errors.New("does not exist")
	} else if err != nil {
		return at, fmt.Errorf("read Secret %s: %w", settings.KubeconfigSecret, err)
	} else if at.config, err = parseKubeconfig(secret.Data[kubeconfigKey]); err == nil {
		at.secret = string(secret.UID) + secret.ResourceVersion
		return at, nil
	}
	return at, &report.Problem{Reason: v1.ReasonClusterAPIUnreachable, Message: fmt.Sprintf(
		"Secret %s/%s %v; put a self-contained kubeconfig of the management cluster under its key %q", v1.Namespace, settings.KubeconfigSecret, err, kubeconfigKey)}
}

// clusterOf goes by the most nodes, as a kubelet can write its own node's annotations.
func clusterOf(nodes []kubeadm.Node) client.ObjectKey {
	votes := map[client.ObjectKey]int{{}: 0}
	for _, n := range nodes {
		key := client.ObjectKey{Namespace: n.Annotations[clusterv1.ClusterNamespaceAnnotation], Name: n.Annotations[clusterv1.ClusterNameAnnotation]}
		if key.Namespace != "" && key.Name != "" {
			votes[key]++
		}
	}
	return slices.MaxFunc(slices.Collect(maps.Keys(votes)), func(a, b client.ObjectKey) int {
		return cmp.Or(cmp.Compare(votes[a], votes[b]), cmp.Compare(a.String(), b.String()))
	})
}

// parseKubeconfig refuses whatever would run a binary or read a file: "stm" reads this Secret on people's own machines.
// The parser's errors may quote the credentials, so none is passed on.
func parseKubeconfig(data []byte) (*rest.Config, error) {
	file, err := clientcmd.Load(data)
	if err != nil || len(data) == 0 {
		return nil, errors.New("holds no kubeconfig")
	}
	for _, user := range file.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil || user.TokenFile != "" || user.ClientCertificate != "" || user.ClientKey != "" {
			return nil, errors.New("gets its credentials from a command or a file")
		}
	}
	for _, cluster := range file.Clusters {
		if cluster.CertificateAuthority != "" {
			return nil, errors.New("gets its CA from a file")
		}
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, errors.New("has no usable current-context")
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return config, nil
}

func (a *API) readCluster(ctx context.Context) (*clusterv1.Cluster, error) {
	cluster := &clusterv1.Cluster{}
	switch err := a.client.Get(ctx, a.cluster, cluster); {
	case err == nil:
		return cluster, nil
	case !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err):
		return nil, fmt.Errorf("read Cluster %s: %w", a.cluster, err)
	case a.local:
		return nil, ErrElsewhere
	}
	return nil, &report.Problem{Reason: v1.ReasonClusterAPIUnreachable, Message: fmt.Sprintf(
		"the management cluster has no Cluster %s of Cluster API v1beta2, which the nodes name; correct the kubeconfig Secret", a.cluster)}
}
