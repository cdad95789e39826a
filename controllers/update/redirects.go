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

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/checks/pullcheck"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

// redirectsKey changes with all that decides which names a hop's services pull by.
func redirectsKey(hop v1.Hop, u *v1.ShturvalUpdate) string {
	const length = 16
	return digest.FromString(fmt.Sprint(hop.Digest, u.Spec.Services)).Encoded()[:length]
}

// findRedirects adds to the record's registries those that a hop brings, and those that its services pull from under
// the images' own names. If the checks have just proved all of the latter, only the former are work for the nodes.
func findRedirects(ctx context.Context, src *source.Source, rec *record.Record, next *bundle.Release, changes []helm.Change, proved bool) (map[string]string, error) {
	installed, _, err := src.Release(ctx, rec.Current, src.Keys)
	if errors.Is(err, bundle.ErrUnreachable) || ctx.Err() != nil {
		return nil, source.Problem(errors.Join(err, ctx.Err()))
	} else if err != nil {
		installed = &bundle.Release{} // The mirror need not hold it, and every registry is then new.
	}
	wanted := toRedirect(rec, registriesOf(installed, src), registriesOf(next, src))
	images := slices.DeleteFunc(preflight.OwnNames(next, changes), func(image bundle.Image) bool {
		registry, _ := pullcheck.Redirectable(image, src.Repository)
		_, listed := wanted[registry]
		return proved && !listed
	})
	maps.Copy(wanted, pullcheck.ChooseNames(ctx, src.Repository, images))
	return wanted, nil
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

// readRedirects works them out anew for a hop that an updater without redirects has begun, or whose services have been set anew since.
func (o *observer) readRedirects(ctx context.Context, src *source.Source, s *snapshot, h *hop) (err error) {
	if h.redirects = s.record.Redirects; s.record.RedirectsFor != redirectsKey(h.Hop, s.update) {
		ctx, cancel := context.WithTimeout(ctx, planTimeout)
		defer cancel()
		w := h.work(s.update)
		work := helm.Hop{Before: slices.Concat(w.Removals(), w.BeforeKubernetes()), After: w.AfterKubernetes()}
		if h.release.Kubernetes != nil {
			work.Kubernetes = h.release.Kubernetes.Version
		}
		changes, found := o.helm.Forecast(ctx, []helm.Hop{work})
		if check, unread := found.Judge(v1.CheckChartImages); unread && !s.update.Spec.Waives(check.Name, s.record.Target()) {
			return fmt.Errorf("find the images that the services pull: %s: %s", check.Problems[0].Object, check.Problems[0].Message)
		}
		if h.redirects, err = findRedirects(ctx, src, s.record, h.release, changes[0], false); err != nil {
			return err
		}
	}
	h.redirected = o.work.redirects.Progress(*s.stageDuty(h))
	return nil
}

func (s snapshot) duty(names pullcheck.Names) *pullcheck.Duty {
	return &pullcheck.Duty{Names: names, Redirector: pullcheck.Redirector{Image: s.self.Image, Channel: s.channelObject.Spec}, Nodes: s.view.Nodes, Owner: s.update}
}

// stageDuty also has the nodes prove the redirects, but for those that are leaving.
func (s snapshot) stageDuty(h *hop) *pullcheck.Duty {
	duty := s.duty(h.redirects)
	if !s.update.Spec.Waives(v1.CheckNodesPull, s.record.Target()) {
		leaving := leavingNodes(s.view, s.record.Stage().Name != v1.StageServices && h.release.Kubernetes != nil)
		duty.Prove = func(n kubeadm.Node) bool { return !leaving.Has(n.Name) }
	}
	return duty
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

func (p *planner) awaitRedirects() (next progress, held bool) {
	if p.record.Redirects, p.record.RedirectsFor = p.hop.redirects, redirectsKey(p.hop.Hop, p.update); len(p.hop.redirects) > 0 {
		p.d.redirects = p.stageDuty(&p.hop)
	}
	nodes := p.hop.redirected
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
func (p *planner) keepRedirects(req request) {
	switch stage := p.record.Stage(); {
	case len(p.record.Redirects) == 0, req.action == runHop && (stage == nil || stage.Name != v1.StageKubernetes):
	case p.update.Spec.Paused, p.update.UID == "":
		p.d.stopRedirects = true
	case p.channelObject != nil:
		p.d.redirects = p.duty(p.record.Redirects)
	}
}
