package helm

import (
	"context"
	"fmt"
	"maps"
	"slices"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/release/common"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

var podMakers = slices.Concat(workloadKinds, []string{"Job", "CronJob", "Pod"})

// Installed is a Helm release as it was found.
type Installed struct {
	Name Name
	// Status is that of the latest revision.
	Status common.Status
	// Chart and what follows are those of the deployed revision. It is nil if there is none. Helm stores no subcharts.
	Chart *chart.Chart
	// Values are the administrator's. They and Manifest, which includes the hooks, may hold secrets.
	Values   map[string]any
	Manifest string
	// Workloads are all that makes pods, Jobs included.
	Workloads []Workload
	// Footprint tells an operands.Index which pods it causes.
	Footprint operands.Release
	// Manager is the GitOps tool that manages it, if any.
	Manager string
}

// List returns the Helm releases of all namespaces, sorted. It changes nothing, and needs only Config.
func (c Client) List(ctx context.Context) ([]Installed, error) {
	cluster, err := discover(ctx, c.Config)
	if err != nil {
		return nil, err
	}
	stored, err := cluster.listStored(ctx, "")
	if err != nil {
		return nil, fmt.Errorf("list Helm's Secrets in all namespaces: %w", err)
	}
	var list []Installed
	for _, name := range slices.SortedFunc(maps.Keys(stored), Name.compare) {
		found, err := cluster.installed(ctx, name, stored[name])
		if err != nil {
			return nil, fmt.Errorf("read Helm release %s: %w", name, err)
		}
		if found.Status != common.StatusUninstalled {
			list = append(list, found)
		}
	}
	return list, nil
}

func (c *cluster) installed(ctx context.Context, name Name, revisions []storedRevision) (Installed, error) {
	h, err := c.readHistory(ctx, revisions)
	if err != nil || h.last() == nil {
		return Installed{Status: common.StatusUninstalled}, err
	}
	found := Installed{Name: name, Status: h.last().Info.Status}
	if h.live().Info.Status != common.StatusDeployed {
		return found, nil
	}
	live, err := c.liveWithChart(ctx, h, revisions)
	if err != nil {
		return found, err
	}
	found.Chart, found.Values = live.Chart, live.Config
	found.Manifest = live.Manifest + deployHooks(live)
	objects, err := objectsOf(live, deployHooks(live))
	if err != nil {
		return found, err
	}
	for _, o := range objects {
		if slices.Contains(podMakers, o.Kind) {
			found.Workloads = append(found.Workloads, Workload{o.Kind, o.Namespace, o.Name})
		}
	}
	found.Footprint = footprint(live, objects)
	found.Manager, err = c.managerOf(ctx, live)
	return found, err
}
