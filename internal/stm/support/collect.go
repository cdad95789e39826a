package support

import (
	"context"
	"fmt"
	"runtime"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/buildinfo"
	"github.com/shturval-updater/shturval-updater/internal/checks/health"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

const (
	maxObjects  = 5000
	maxReleases = 1000
)

type collector struct {
	*Archive
	cluster admin.Cluster
	typed   kubernetes.Interface
}

// Collect reads a cluster with the user's permissions, and adds a diagnosis and its text. What it cannot read becomes a gap.
func Collect(ctx context.Context, cluster admin.Cluster, diagnosis health.Report, text string) (*Archive, error) {
	typed, err := kubernetes.NewForConfig(cluster.Config)
	if err != nil {
		return nil, err
	}
	c := collector{Archive: &Archive{files: map[string][]byte{}}, cluster: cluster, typed: typed}
	c.addText("diagnosis.txt", text)
	c.addYAML("diagnosis.yaml", diagnosis)
	// Side by side, an API server that is down costs one timeout.
	var group sync.WaitGroup
	for _, part := range append(c.updaterParts(),
		c.versions, c.updaterPods, c.helm,
		configPart[clusterConfiguration](c, "kubeadm-config", "ClusterConfiguration"),
		configPart[kubeletConfiguration](c, "kubelet-config", "kubelet"),
		listPart(c, "nodes.yaml", &corev1.NodeList{}, keepNode),
		listPart(c, "control-plane.yaml", &corev1.PodList{}, keepPod, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabels{"tier": "control-plane"}),
	) {
		group.Go(func() { part(ctx) })
	}
	for _, namespace := range []string{v1.Namespace, metav1.NamespaceSystem, metav1.NamespaceDefault} {
		group.Go(func() { c.events(ctx, namespace) })
	}
	group.Wait()
	return c.Archive, ctx.Err()
}

// listPart is a part of the archive that needs nothing but addList.
func listPart[Object client.Object, Kept any](c collector, name string, list client.ObjectList, keep func(Object) Kept, options ...client.ListOption) func(context.Context) {
	return func(ctx context.Context) { addList(ctx, c, name, list, keep, options...) }
}

// addList stores what keep leaves of each object of a list, and returns that.
func addList[Object client.Object, Kept any](ctx context.Context, c collector, name string, list client.ObjectList, keep func(Object) Kept, options ...client.ListOption) []Kept {
	kept, err := listAll(ctx, c, list, keep, options...)
	if err != nil {
		c.gap(name, err)
	}
	if err == nil || len(kept) > 0 {
		c.addYAML(name, kept)
	}
	return kept
}

// listAll returns what it has read even with an error.
func listAll[Object client.Object, Kept any](ctx context.Context, c collector, empty client.ObjectList, keep func(Object) Kept, options ...client.ListOption) ([]Kept, error) {
	kept := []Kept{}
	err := kubeclient.Each(ctx, c.cluster, empty, func(object Object) error {
		if len(kept) == maxObjects {
			return fmt.Errorf("only the first %d were read", maxObjects)
		}
		kept = append(kept, keep(object))
		return nil
	}, options...)
	return kept, err
}

func (c collector) versions(ctx context.Context) {
	const name = "versions.yaml"
	versions := map[string]string{"stm": buildinfo.Version + " " + runtime.GOOS + "/" + runtime.GOARCH}
	if server, err := c.typed.Discovery().ServerVersionWithContext(ctx); err != nil {
		c.gap(name, err)
	} else {
		versions["kubernetes"] = server.GitVersion
	}
	if update, err := c.cluster.ReadUpdate(ctx); err != nil {
		c.gap(name, err)
	} else {
		versions["platform"] = update.Status.CurrentVersion
	}
	c.addYAML(name, versions)
}

func (c collector) helm(ctx context.Context) {
	const name = "helm.yaml"
	summaries, releases, err := helm.Client{Config: c.cluster.Config}.Summarize(ctx, maxReleases)
	if err != nil {
		c.gap(name, err)
		return
	}
	if releases > maxReleases {
		c.gap(name, fmt.Errorf("only the first %d of %d releases were read", maxReleases, releases))
	}
	for _, s := range summaries {
		if s.Error != "" {
			c.gap(name, fmt.Errorf("release %s/%s: %s", s.Namespace, s.Name, s.Error))
		}
	}
	c.addYAML(name, summaries)
}
