package update

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/platform/outdated"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

// catchUp reports the nodes that are behind the installed release, and brings them up in a window.
// It returns the nodes that are being worked on, for which a hop has to wait.
func (r *reconciler) catchUp(ctx context.Context, w desiredState, req request) (busy []string, err error) {
	status := &w.update.Status
	r.late.again = 0
	if _, unfinished := w.record.Hop(); unfinished {
		status.LateNodes, r.late = nil, outdatedChecks{}
		return nil, nil
	}
	view, err := budget.Read(ctx, r.client)
	if err != nil {
		return nil, err
	}
	room := view.Budget(nil)
	nodes, err := r.lateNodes(ctx, w.record, view.Nodes, cycle.Rolling(room))
	if err != nil {
		return nil, err
	}
	r.late.keep(nodes, w.update.Generation)
	step := w.nextOutdatedStep(nodes, view.Operations, room, req.action != planRoute, r.late.refused)
	for _, op := range step.end {
		if err := operation.End(ctx, r.client, &op); err != nil {
			return nil, err
		}
	}
	if err := r.checkAndStart(ctx, w, step); err != nil {
		return nil, err
	}
	if now := step.status; now != nil && w.update.UID != "" && (status.LateNodes == nil || now.Count > status.LateNodes.Count || now.Failed && !status.LateNodes.Failed) {
		report.Event(r.events, w.update, corev1.EventTypeWarning, "NodesLate", now.Message)
	}
	status.LateNodes = step.status
	return step.busy, nil
}

// lateNodes finds none in a cluster that kubeadm does not manage.
func (r *reconciler) lateNodes(ctx context.Context, rec *record.Record, all []kubeadm.Node, rolling cycle.Pools) ([]kubeadm.Node, error) {
	if err := r.pinAdopted(ctx, rec); err != nil || rec.NodeRelease == nil {
		return nil, err
	}
	noteAdopted(rec, all)
	nodes, err := outdated.Nodes(ctx, r.client, rec.NodeRelease, rolling)
	if errors.As(err, new(*report.Problem)) {
		return nil, nil
	}
	return nodes, err
}

// pinAdopted takes the nodes' release from the channel until a hop has installed one. It is verified again before it is used.
func (r *reconciler) pinAdopted(ctx context.Context, rec *record.Record) error {
	// Before the first hop, the version may yet be corrected by hand.
	if pinned := rec.NodeRelease; pinned != nil && (len(rec.History) > 0 || pinned.Version == rec.Current) {
		return nil
	}
	rec.NodeRelease = nil
	stored, err := source.ReadStored(ctx, r.client)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if stop, found := stored.Release(rec.Current); found && stop.Release.Kubernetes != nil {
		rec.NodeRelease = nodeRelease(v1.Hop{Version: rec.Current, Digest: stop.Digest.String()}, stop.Release.Kubernetes)
	}
	return nil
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
