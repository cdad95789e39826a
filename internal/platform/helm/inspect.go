package helm

import (
	"cmp"
	"context"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

var workloadKinds = []string{"Deployment", "StatefulSet", "DaemonSet"}

// State is how a Helm release stands.
type State struct {
	// Err is why nothing else is known.
	Err error
	// Revision is the latest one, or 0 if the release is not installed. Status is Helm's word for it.
	Revision int
	Status   string
	// Failed and Pending are true of the latest revision. One that is being uninstalled is pending.
	Failed, Pending bool
	Began           time.Time
	// ChartVersion, Workloads and Footprint are those of the revision in force.
	ChartVersion string
	Workloads    []Workload
	Footprint    operands.Release
	// Manager is the GitOps tool that manages the workloads or, without a release, any workload of its namespace.
	Manager string
}

// Workload is a Deployment, a StatefulSet or a DaemonSet.
type Workload struct{ Kind, Namespace, Name string }

// Inspect returns the state of each release, in their order, and changes nothing. It needs only Config.
func (c Client) Inspect(ctx context.Context, names []Name) []State {
	cluster, err := discover(ctx, c.Config)
	if err != nil {
		return slices.Repeat([]State{{Err: err}}, len(names))
	}
	return parallel.Map(parallelReads, names, func(name Name) State { return cluster.inspect(ctx, name) })
}

func (c *cluster) inspect(ctx context.Context, name Name) State {
	stored, err := c.listStored(ctx, name.Namespace)
	if err != nil {
		return State{Err: err}
	}
	h, err := c.readHistory(ctx, stored[name])
	if err != nil {
		return State{Err: err}
	}
	last := h.last()
	if last == nil {
		manager, err := c.managerIn(ctx, name.Namespace)
		return State{Manager: manager, Err: err}
	}
	live, err := c.liveWithChart(ctx, h, stored[name])
	if err != nil {
		return State{Err: err}
	}
	objects, err := objectsOf(live, "")
	if err != nil {
		return State{Err: err}
	}
	status := last.Info.Status
	state := State{
		Revision: last.Version, Status: status.String(), Began: last.Info.LastDeployed, ChartVersion: live.Chart.Metadata.Version,
		Failed: status == common.StatusFailed, Pending: status.IsPending() || status == common.StatusUninstalling,
		Footprint: footprint(live, slices.Concat(objects, hookObjects(live))),
	}
	objects = slices.DeleteFunc(objects, func(o object) bool {
		return o.GroupVersionKind().Group != appsv1.GroupName || !slices.Contains(workloadKinds, o.Kind)
	})
	for _, o := range objects {
		state.Workloads = append(state.Workloads, Workload{o.Kind, o.Namespace, o.Name})
	}
	state.Manager, _ = c.manager(ctx, objects) // Whoever reads the workloads meets the same error.
	return state
}

// managerIn looks at a whole namespace, as Argo CD keeps no Helm history that would name the objects.
func (c *cluster) managerIn(ctx context.Context, namespace string) (string, error) {
	for _, kind := range workloadKinds {
		var tool string
		err := kubeclient.Each(ctx, c.reader, metadataOf(appsv1.SchemeGroupVersion.WithKind(kind+"List")), func(workload *metav1.PartialObjectMetadata) error {
			tool = cmp.Or(tool, markedBy(workload.ObjectMeta))
			return nil
		}, client.InNamespace(namespace))
		if err != nil || tool != "" {
			return tool, err
		}
	}
	return "", nil
}
