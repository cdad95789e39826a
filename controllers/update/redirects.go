package update

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/checks/pullcheck"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

// redirectsKey changes with all that decides which names a hop's services pull by.
func (h hop) redirectsKey() string {
	const length = 16
	return digest.FromString(fmt.Sprint(h.Digest, h.update.Spec.Services)).Encoded()[:length]
}

// noteRedirects adds to the record the registries that a hop brings, and those that its services pull from under
// the images' own names. If the checks have just proved all of the latter, only the former are work for the nodes.
func (h hop) noteRedirects(ctx context.Context, changes []helm.Change, proved bool) error {
	installed, _, err := h.source.Release(ctx, h.record.Current, h.source.Keys)
	if errors.Is(err, bundle.ErrUnreachable) || ctx.Err() != nil {
		return source.Problem(errors.Join(err, ctx.Err()))
	} else if err != nil {
		installed = &bundle.Release{} // The mirror need not hold it, and every registry is then new.
	}
	wanted := toRedirect(h.record, registriesOf(installed, h.source), registriesOf(h.release, h.source))
	images := slices.DeleteFunc(preflight.OwnNames(h.release, changes), func(image bundle.Image) bool {
		registry, _ := pullcheck.Redirectable(image, h.source.Repository)
		_, listed := wanted[registry]
		return proved && !listed
	})
	maps.Copy(wanted, pullcheck.ChooseNames(ctx, h.source.Repository, images))
	h.record.Redirects, h.record.RedirectsFor = wanted, h.redirectsKey()
	return nil
}

// toRedirect has the registries of earlier hops and those that are new. The installed release's are stm install's work.
// But where the record is still as updater 0.1.0 left it, they may be missing, or ask the mirror for tags first.
func toRedirect(rec *record.Record, installed, next sets.Set[string]) map[string]string {
	if rec.RedirectsFor == "" {
		next = next.Union(installed)
	} else {
		next = next.Difference(installed)
	}
	wanted := map[string]string{}
	for registry := range next.Union(sets.KeySet(rec.Redirects)) {
		wanted[registry] = ""
	}
	return wanted
}

func registriesOf(release *bundle.Release, src *source.Source) sets.Set[string] {
	registries := sets.New[string]()
	for _, image := range release.Images {
		if registry, ok := pullcheck.Redirectable(image, src.Repository); ok {
			registries.Insert(registry)
		}
	}
	return registries
}

// provesEveryName is true if the nodes have pulled under all names as they are, with no redirect to be added.
func provesEveryName(plan *preflight.Plan) bool {
	return slices.ContainsFunc(plan.Checks, func(c v1.Check) bool {
		return c.Name == v1.CheckNodesPull && c.Result == v1.CheckPassed && len(c.Notes) == 0
	})
}

// forecastRedirects is for a hop that an updater without redirects has begun, or whose services have been set anew since.
func (r *reconciler) forecastRedirects(ctx context.Context, h hop) error {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	work := helm.Hop{Before: slices.Concat(h.work().Removals(), h.work().BeforeKubernetes()), After: h.work().AfterKubernetes()}
	if h.release.Kubernetes != nil {
		work.Kubernetes = h.release.Kubernetes.Version
	}
	changes, found := r.helm.Forecast(ctx, []helm.Hop{work})
	if check, unread := found.Judge(v1.CheckChartImages); unread && !h.update.Spec.Waives(check.Name, h.record.Target()) {
		return fmt.Errorf("find the images that the services pull: %s: %s", check.Problems[0].Object, check.Problems[0].Message)
	}
	return h.noteRedirects(ctx, changes[0], false)
}

// afterRedirects lets a stage work on Helm releases only while every Ready node has the hop's redirects.
func (r *reconciler) afterRedirects(ctx context.Context, h hop, stage v1.StageName, work func() (progress, error)) (progress, error) {
	if h.record.RedirectsFor != h.redirectsKey() {
		if err := r.forecastRedirects(ctx, h); err != nil {
			return progress{}, err
		}
	}
	if len(h.record.Redirects) == 0 {
		return work()
	}
	view, err := h.snapshot.view()
	if err != nil {
		return progress{}, err
	}
	duty := r.duty(h.update, h.record.Redirects, h.source.Spec, view)
	if !h.update.Spec.Waives(v1.CheckNodesPull, h.record.Target()) {
		leaving := leavingNodes(view, stage != v1.StageServices && h.release.Kubernetes != nil)
		duty.Prove = func(n kubeadm.Node) bool { return !leaving.Has(n.Name) }
	}
	nodes := r.redirects.Tend(duty)
	if p, held := heldByRedirects(nodes); held {
		return p, nil
	}
	p, err := work()
	if stage == v1.StageServices && p.state != v1.StageFailed {
		p.message += withoutRedirects(nodes)
	}
	return p, err
}

// leavingNodes are those whose machines are being replaced and, if the rolling pools are still to come, theirs.
func leavingNodes(view *budget.View, beforeRolling bool) sets.Set[string] {
	leaving := sets.New[string]()
	if beforeRolling {
		leaving.Insert(cycle.Rolling(view.Budget(nil)).Nodes()...)
	}
	for _, op := range view.Operations {
		if op.Spec.Reason == v1.OperationReplace || op.Spec.Reason == v1.OperationRepair {
			leaving.Insert(op.Name)
		}
	}
	return leaving
}

func heldByRedirects(nodes pullcheck.Progress) (p progress, held bool) {
	if len(nodes.Failed) > 0 {
		message := fmt.Sprintf("Node %s: %s. It is tried again within 5 minutes, and the services wait", nodes.Failed[0], nodes.Failure)
		if len(nodes.Failed) > 1 {
			message += ". These fail too: " + report.Names(nodes.Failed[1:])
		}
		return failed(v1.ReasonNodeCannotPull, message), true
	}
	message := fmt.Sprintf("Redirecting registries to the mirror (%d of %d nodes done): %s", nodes.Total-nodes.Waiting, nodes.Total, nodes.Delay)
	return running(strings.TrimSuffix(message, ": ")), nodes.Waiting > 0
}

func withoutRedirects(nodes pullcheck.Progress) (note string) {
	if len(nodes.LeftOut) > 0 {
		note += ". Not Ready, and given the redirects once they answer: " + report.Names(nodes.LeftOut)
	}
	if len(nodes.Unsure) > 0 {
		note += fmt.Sprintf(". Redirects may be missing on %s, as %s", report.Names(nodes.Unsure), nodes.Doubt)
	}
	return note
}

// keepRedirects reaches the nodes that join or come back while no stage waits for that: between hops, and while
// machines are replaced, as a new one may need a redirect to become Ready at all.
func (r *reconciler) keepRedirects(ctx context.Context, w desiredState, req request, around *snapshot) error {
	stage := w.record.Stage()
	switch {
	case len(w.record.Redirects) == 0, req.action == runHop && (stage == nil || stage.Name != v1.StageKubernetes):
		return nil
	case w.update.Spec.Paused, w.update.UID == "":
		r.redirects.Stop()
		return nil
	}
	var ch v1.ShturvalUpdateChannel
	if err := r.cache.Get(ctx, manager.Singleton.NamespacedName, &ch); err != nil {
		return client.IgnoreNotFound(err)
	}
	view, err := around.view()
	if err == nil {
		r.redirects.Tend(r.duty(w.update, w.record.Redirects, ch.Spec, view))
	}
	return err
}

func (r *reconciler) duty(u *v1.ShturvalUpdate, names pullcheck.Names, channel v1.ShturvalUpdateChannelSpec, view *budget.View) pullcheck.Duty {
	return pullcheck.Duty{Names: names, Redirector: pullcheck.Redirector{Image: r.self.Image, Channel: channel}, Nodes: view.Nodes, Owner: u}
}
