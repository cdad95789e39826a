package install

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// planAdoption names what of the cluster is not as the release that it is said to be on.
func (p *Plan) planAdoption(ctx context.Context) error {
	if rec := p.found.record; rec != nil && len(rec.History) > 0 {
		return nil
	}
	work := helm.Work{Release: p.release, Spec: p.updateSpec()}
	steps := slices.DeleteFunc(slices.Concat(work.BeforeKubernetes(), work.AfterKubernetes()), func(step helm.Step) bool { return step.Excluded })
	var names []helm.Name
	for _, step := range steps {
		names = append(names, step.Name)
	}
	for i, state := range p.helm.Inspect(ctx, names) {
		if difference := chartDifference(steps[i], state, p.Version); difference != "" {
			p.note("Helm release %s %s", names[i], difference)
		}
	}
	return p.noteNodes(ctx)
}

// updateSpec has the names of the services in this cluster.
func (p *Plan) updateSpec() (spec v1.ShturvalUpdateSpec) {
	if p.found.update != nil {
		spec = *p.found.update.Spec.DeepCopy()
	}
	if text, err := json.Marshal(p.opts.Values["update"]); err == nil {
		_ = json.Unmarshal(text, &spec) // The chart's schema has passed the values.
	}
	spec.HelmTimeout = helmTimeout
	return spec
}

func chartDifference(step helm.Step, state helm.State, release string) string {
	has, wanted := state.ChartVersion, step.Chart.Version
	switch {
	case state.Err != nil:
		return fmt.Sprintf("cannot be compared with release %s: %v", release, state.Err)
	case state.Manager != "", state.Revision == 0 && step.Optional, has == wanted:
		return ""
	case state.Revision == 0:
		return fmt.Sprintf("of release %s is not installed, so the next update installs it. If it has another name here, give that in spec.services", release)
	case versionmap.Older(has, wanted):
		return fmt.Sprintf("is on chart %s, and release %s has %s. Bring it there first, or give --version the release that the cluster is on: no update skips a minor of it unasked", has, release, wanted)
	}
	return fmt.Sprintf("is on chart %s, and release %s has %s. Updates leave it alone until they have caught up", has, release, wanted)
}

func (p *Plan) noteNodes(ctx context.Context) error {
	k := p.release.Kubernetes
	if k == nil {
		return nil
	}
	if k.Host != nil {
		p.note("The present nodes are taken to have the release's host changes (%s). They get those of a later release, and a node that joins gets these", k.Host)
	}
	nodes, err := kubeadm.Nodes(ctx, p.cluster)
	var behind []string
	for _, n := range nodes {
		if n.Behind(k.Version) {
			behind = append(behind, n.Name)
		}
	}
	if len(behind) > 0 {
		p.note("The kubelet of %s is behind the release's %s. A schedule drains and updates such nodes in its window", report.Names(behind), k.Version)
	}
	return err
}
