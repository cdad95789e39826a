package update

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/internal/host"
	"github.com/shturval-updater/shturval-updater/internal/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/record"
	"github.com/shturval-updater/shturval-updater/internal/report"
	"github.com/shturval-updater/shturval-updater/internal/source"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

const routeTimeout = 2 * time.Minute

// plan runs before every hop, and when the target changes in the middle of one. It checks the whole
// route that is left, so a release that was withdrawn or damaged meanwhile is never begun.
func (r *reconciler) plan(ctx context.Context, u *v1.ShturvalUpdate, rec *record.Record, target string) (state, error) {
	route, spec, err := r.route(ctx, rec, target)
	if _, refused := errors.AsType[*report.Problem](err); refused {
		if _, err := r.halt(ctx, rec); err != nil {
			return state{}, err
		}
	}
	if err != nil {
		return state{}, err
	}
	hops := hopsOf(route)
	if running, _ := rec.Hop(); running.Digest != hops[0].Digest {
		if busy, err := r.halt(ctx, rec); err != nil || len(busy) > 0 {
			return updating(fmt.Sprintf("Waiting for the work on %s to end", report.Names(busy))), err
		}
		if err := r.preflight(ctx, u, spec, route); err != nil {
			return state{}, err
		}
		report.Event(r.Events, u, corev1.EventTypeNormal, "HopStarted", fmt.Sprintf("Updating from %s to %s", rec.Current, hops[0].Version))
	}
	rec.Follow(hops, metav1.NewTime(r.Clock.Now()))
	return updating("Updating to " + hops[0].Version), nil
}

// route returns at least one stop.
func (r *reconciler) route(ctx context.Context, rec *record.Record, target string) ([]channel.Stop, v1.ShturvalUpdateChannelSpec, error) {
	ctx, cancel := context.WithTimeout(ctx, routeTimeout)
	defer cancel()
	src, err := source.Open(ctx, r.client)
	if err != nil {
		return nil, v1.ShturvalUpdateChannelSpec{}, err
	}
	defer src.Close()
	if src.Spec.Suspend {
		return nil, src.Spec, &report.Problem{Reason: v1.ReasonSuspended, Message: "the channel is suspended; unset its spec.suspend"}
	}
	catalog, err := src.Catalog(ctx)
	if err != nil {
		return nil, src.Spec, err
	}
	hop, _ := rec.Hop()
	route, err := catalog.Route(ctx, channel.Position{Installed: rec.Current, Floor: hop.Version}, target)
	if err != nil {
		return nil, src.Spec, source.Problem(err)
	}
	return route, src.Spec, checkPins(rec.Route, hopsOf(route))
}

func hopsOf(route []channel.Stop) []v1.Hop {
	var hops []v1.Hop
	for _, stop := range route {
		hops = append(hops, v1.Hop{Version: stop.Release.Version, Kubernetes: stop.Kubernetes, Digest: stop.Digest.String()})
	}
	return hops
}

func checkPins(pinned, hops []v1.Hop) error {
	for _, pin := range pinned {
		for _, hop := range hops {
			if hop.Version == pin.Version && hop.Digest != pin.Digest {
				return &report.Problem{Reason: v1.ReasonContentMismatch, Message: fmt.Sprintf(
					"release %s was %s when this update began, and is %s now; load the original bundle again, or choose a version whose route avoids it",
					hop.Version, pin.Digest, hop.Digest)}
			}
		}
	}
	return nil
}

// preflight checks the route against the cluster, and changes nothing.
func (r *reconciler) preflight(ctx context.Context, u *v1.ShturvalUpdate, spec v1.ShturvalUpdateChannelSpec, route []channel.Stop) error {
	var kubernetes []*bundle.Kubernetes
	var services []string
	updater := r.Self.Version
	for _, stop := range route {
		services = append(services, serviceNames(stop.Release)...)
		if own := stop.Release.Updater; own != nil && own.Chart != nil && older(updater, own.Chart.Version) {
			updater = own.Chart.Version
		}
		if err := checkUpdater(updater, stop.Release); err != nil {
			return err
		}
		if stop.Release.Kubernetes != nil {
			kubernetes = append(kubernetes, stop.Release.Kubernetes)
		}
	}
	if err := checkOverrides(u.Spec.Services, services); err != nil || len(kubernetes) == 0 {
		return err
	}
	template, err := r.NodePods(ctx, u, spec, kubernetes[0])
	if err != nil {
		return err
	}
	if err := template.Rollout.Check(kubernetes); err != nil {
		return err
	}
	pending := template.Rollout.Pending()
	if len(pending) == 0 {
		return nil
	}
	pod, err := template.Pod(host.Prepare, pending[0], "preflight")
	if err != nil {
		return err
	}
	return nodepod.Create(ctx, r.client, pod, u, client.DryRunAll)
}

func checkUpdater(version string, release *bundle.Release) error {
	if release.Updater == nil || !older(version, release.Updater.MinVersion) {
		return nil
	}
	return &report.Problem{Reason: v1.ReasonUpdaterTooOld, Message: fmt.Sprintf(
		"release %s needs updater %s or later, and would be installed by %s; upgrade the updater's Helm release first",
		release.Version, release.Updater.MinVersion, version)}
}

// older is false unless both are versions.
func older(a, b string) bool {
	va, errA := versionmap.ParseVersion(a)
	vb, errB := versionmap.ParseVersion(b)
	return errA == nil && errB == nil && va.LessThan(vb)
}
