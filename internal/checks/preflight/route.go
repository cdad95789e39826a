package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Route is the way to a target, as far as it is known.
type Route struct {
	From   channel.Position
	Target string
	// Stops is empty where no way is known.
	Stops []Stop
	// Mirror is nil where it is out of reach.
	Mirror *bundle.Repository

	// former is the installed release, if the first stop needs it and the mirror has it.
	former   *bundle.Release
	versions *versionmap.Map
	found    report.Findings
}

// Stop is a release on a route. Release is nil, and the digest empty, where it cannot be read.
type Stop struct {
	v1.Hop
	Release *bundle.Release
}

// Refusal returns the first reason why the route cannot be taken, or nil.
func (r Route) Refusal() *report.Problem {
	if len(r.found) == 0 {
		return nil
	}
	return &report.Problem{Reason: r.found[0].Reason, Message: strings.TrimSuffix(r.found[0].Message+"; "+r.found[0].Remedy, "; ")}
}

// Refuse notes an error that keeps the route from being taken.
func (r *Route) Refuse(object string, err error) {
	problem, ok := errors.AsType[*report.Problem](err)
	if !ok {
		problem = source.Problem(err)
	}
	addProblem(&r.found, v1.CheckArtifacts, object, problem)
}

// addProblem parts a message into its cause and its remedy.
func addProblem(found *report.Findings, check v1.CheckName, object string, p *report.Problem) {
	message, remedy, _ := strings.Cut(p.Message, "; ")
	found.Add(check, p.Reason, object, message, remedy)
}

// addError takes any error but a *report.Problem for a failed read.
func addError(found *report.Findings, check v1.CheckName, object string, err error) {
	if problem, ok := errors.AsType[*report.Problem](err); ok {
		addProblem(found, check, object, problem)
	} else if err != nil {
		found.Unread(object, err, check)
	}
}

// Verify finds the route in the mirror. Where that is incomplete, it goes on to read what is there.
func (r *Route) Verify(ctx context.Context, src *source.Source, catalog *channel.Catalog) {
	r.Mirror, r.versions = src.Repository, catalog.Map()
	stops, err := catalog.Route(ctx, r.From, r.Target)
	for _, stop := range stops {
		r.Stops = append(r.Stops, Stop{v1.Hop{Version: stop.Release.Version, Kubernetes: stop.Kubernetes, Digest: stop.Digest.String()}, stop.Release})
	}
	if len(stops) > 0 && helm.NeedsFormer(stops[0].Release) {
		r.former, _, _ = src.Release(ctx, r.From.Installed, src.Keys) // Without it, the check of a removal says what is not known.
	}
	if err == nil {
		return
	}
	r.Refuse("The route to "+r.Target, err)
	tags, _ := src.Versions(ctx) // The catalog has just listed them.
	for _, entry := range r.follow(func(version string) bool { return slices.Contains(tags, version) }) {
		stop := Stop{Hop: v1.Hop{Version: entry.Version, Kubernetes: entry.Kubernetes}}
		release, digest, fault := src.Release(ctx, entry.Version, src.Keys)
		if fault == nil {
			stop.Release, stop.Digest, fault = release, digest.String(), src.Check(ctx, release)
		}
		if r.Stops = append(r.Stops, stop); fault != nil && !strings.Contains(strings.ReplaceAll(err.Error(), ":", " "), "release "+entry.Version+" ") {
			r.Refuse("Release "+entry.Version, fault)
		}
	}
}

// follow returns the map's best route, or none.
func (r *Route) follow(present func(string) bool) []versionmap.Release {
	hops, err := r.versions.Route(versionmap.Query{From: r.From.Installed, Floor: r.From.Floor, Present: present}, r.Target)
	if err != nil && len(r.found) == 0 {
		r.Refuse("The route to "+r.Target, err)
	}
	return hops
}

// contactTimeout is how long a user waits to learn that the mirror is in a network of its own.
const contactTimeout = 6 * time.Second

// Find finds the route for somebody who may not reach the mirror, and changes nothing.
// It falls back on what the channel has kept in the cluster. Call the result when the route is no longer used.
func (r *Route) Find(ctx context.Context, c client.Client, ch *v1.ShturvalUpdateChannel) (done func()) {
	if ch.Spec.Suspend {
		r.Refuse("The channel", source.ErrSuspended)
	}
	src, err := source.For(ctx, c, ch)
	if err != nil {
		r.recall(ctx, c, ch, err)
		return func() {}
	}
	contact, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	if _, err := src.Versions(contact); err != nil {
		r.recall(ctx, c, ch, err)
	} else if catalog, err := src.Peek(ctx); err != nil && !report.IsProblem(err) {
		r.recall(ctx, c, ch, err)
	} else if err != nil {
		r.Refuse("The version map", err)
	} else {
		r.heed(ch, v1.ReasonRegistryUnreachable, v1.ReasonTLSFailed, v1.ReasonCredentialsRefused)
		r.Verify(ctx, src, catalog)
	}
	return src.Close
}

// heed takes over the trouble that the cluster has with its mirror, which a user elsewhere may not have.
func (r *Route) heed(ch *v1.ShturvalUpdateChannel, reasons ...string) {
	if o := report.Of(ch.Status.Conditions); slices.Contains(reasons, o.Reason) {
		r.Refuse("The channel", &report.Problem{Reason: o.Reason, Message: "its latest poll has failed: " + o.Message})
	}
}

func (r *Route) recall(ctx context.Context, c client.Reader, ch *v1.ShturvalUpdateChannel, cause error) {
	status, outcome := ch.Status, report.Of(ch.Status.Conditions)
	if i := slices.IndexFunc(status.Unavailable, func(u v1.UnavailableVersion) bool { return u.Version == r.Target }); i >= 0 {
		r.Refuse("The route to "+r.Target, &report.Problem{Reason: status.Unavailable[i].Reason, Message: status.Unavailable[i].Message})
	} else if len(status.Unavailable) == 0 && !outcome.IsReady() && outcome.Reason != "" {
		r.heed(ch, outcome.Reason)
	}
	stored, err := source.ReadStored(ctx, c)
	if err != nil {
		r.found.Unread("The channel's copy of the releases", err, v1.CheckArtifacts)
		return
	}
	r.versions = stored.Map
	for _, entry := range r.follow(func(version string) bool { _, kept := stored.Release(version); return kept }) {
		kept, _ := stored.Release(entry.Version)
		r.Stops = append(r.Stops, Stop{v1.Hop{Version: entry.Version, Kubernetes: entry.Kubernetes, Digest: kept.Digest.String()}, kept.Release})
	}
	first, _, _ := strings.Cut(cause.Error(), "; ")
	r.found.Unknown(v1.CheckArtifacts, "The mirror "+redact.Address(ch.Spec.Repository), fmt.Sprintf("it cannot be read from here (%s), so this plan rests on the channel's latest poll", first))
}
