package update

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/platform/outdated"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

// adopts is true until a hop has installed the nodes' release. Before the first hop, the version may yet be corrected by hand.
func adopts(rec *record.Record) bool {
	return rec.NodeRelease == nil || len(rec.History) == 0 && rec.NodeRelease.Version != rec.Current
}

// readAdopted takes the nodes' release from the channel. It is verified again before it is used.
func (o *observer) readAdopted(ctx context.Context, s *snapshot) error {
	if !adopts(s.record) {
		return nil
	}
	stored, err := source.ReadStored(ctx, o.live)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if stop, found := stored.Release(s.record.Current); found && stop.Release.Kubernetes != nil {
		s.adopted = nodeRelease(v1.Hop{Version: s.record.Current, Digest: stop.Digest.String()}, stop.Release.Kubernetes)
	}
	return nil
}

// catchUp reports the nodes that are behind the installed release, and brings them up in a window.
// It returns the nodes that are being worked on, for which a hop has to wait.
func (p *planner) catchUp(req request) (busy []string, err error) {
	rec := p.record
	if _, unfinished := rec.Hop(); unfinished {
		p.update.Status.LateNodes, p.d.results.refused = nil, nil
		return nil, nil
	}
	if adopts(rec) {
		rec.NodeRelease = p.adopted
	}
	var (
		room     = p.view.Budget(nil)
		nodes    []kubeadm.Node
		verdicts []verdict
	)
	if rec.NodeRelease != nil && p.notKubeadm == nil {
		noteAdopted(rec, p.view.Nodes)
		if nodes, err = outdated.Nodes(*p.cluster(), rec.NodeRelease, cycle.Rolling(room)); err != nil {
			return nil, err
		}
		if result, answered := p.answerTo(rec.NodeRelease.Digest); answered {
			verdicts = result.verdicts
		}
	}
	step := p.nextOutdatedStep(nodes, p.view.Operations, room, req.action != planRoute, p.noteRefusals(nodes, verdicts))
	p.d.end, p.update.Status.LateNodes = step.end, step.status
	if rec.NodeRelease != nil {
		p.checkAndStart(step, verdicts)
	}
	return step.busy, nil
}

// noteAdopted tells the nodes that were there when a release was adopted from those that join later.
func noteAdopted(rec *record.Record, nodes []kubeadm.Node) {
	if pinned := rec.NodeRelease; pinned.AdoptedUpTo.IsZero() && !rec.Installed(pinned.Version) {
		for _, n := range nodes {
			if n.Created.After(pinned.AdoptedUpTo.Time) {
				pinned.AdoptedUpTo = metav1.NewTime(n.Created)
			}
		}
	}
}

func nodeRelease(hop v1.Hop, k *bundle.Kubernetes) *record.NodeRelease {
	hop.Kubernetes = k.Version
	return &record.NodeRelease{Hop: hop, Host: kubeadm.HostOf(k.Host)}
}
