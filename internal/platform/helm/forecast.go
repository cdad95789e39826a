package helm

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// forecast is a walk along a route.
type forecast struct {
	tally
	cluster  *cluster
	releases map[Name]*tracked
	// mirrorDown spares each later chart the wait for a mirror that has failed.
	mirrorDown bool
	// listErr is why the releases of other namespaces than the route's are not known.
	listErr error
	ahead   outlook
	// lacking is about the CRDs that the route has left alone so far.
	lacking lacks
	// spared holds what a step would delete, and keeps.
	spared sets.Set[operands.Ref]
	// rehearsals are those of the present stage.
	rehearsals []*rehearsal
}

// Forecast walks the route on paper, and changes nothing. changes has one list for each hop, in the order of its steps.
func (c Client) Forecast(ctx context.Context, hops []Hop) (changes [][]Change, found report.Findings) {
	f := &forecast{tally: tally{noted: map[topic]bool{}}, ahead: outlook{}, lacking: lacks{}, spared: sets.New[operands.Ref]()}
	var err error
	if f.cluster, err = discover(ctx, c.Config); err != nil {
		f.unseen("The cluster's APIs", unreadError{err}, allChecks...)
		return unknownChanges(hops), f.found
	}
	f.readReleases(ctx, hops)
	for _, hop := range hops {
		changes = append(changes, f.hop(ctx, hop))
	}
	f.noteUncovered(ctx)
	return changes, f.found
}

func unknownChanges(hops []Hop) [][]Change {
	changes := make([][]Change, len(hops))
	for i, hop := range hops {
		for _, step := range slices.Concat(hop.Before, hop.After) {
			changes[i] = append(changes[i], step.unseen())
		}
	}
	return changes
}

func (f *forecast) hop(ctx context.Context, hop Hop) []Change {
	changes := f.stage(ctx, hop.Before)
	before := f.cluster.version
	if hop.Kubernetes != "" {
		f.upgradeKubernetes(hop.Kubernetes)
	}
	changes = append(changes, f.stage(ctx, hop.After)...)
	// Only now, as a chart that the Services stage replaces need not support the new Kubernetes.
	f.checkStayingCharts(before)
	return changes
}

func (f *forecast) upgradeKubernetes(target string) {
	to, err := version.ParseGeneric(target)
	if err != nil {
		f.unseen("Kubernetes "+target, err, v1.CheckChartValues, v1.CheckChartKubernetes, v1.CheckRemovedAPIs)
		return
	}
	f.checkStoredAPIs(f.cluster.upgrade(to))
}

// stage takes each step after those that it depends on, whose CRDs and objects it may need.
func (f *forecast) stage(ctx context.Context, steps []Step) []Change {
	changes, taken := make([]Change, len(steps)), make([]bool, len(steps))
	var take func(i int)
	take = func(i int) {
		if i < 0 || taken[i] || steps[i].Successor != "" {
			return
		}
		taken[i] = true
		for _, name := range steps[i].dependsOn() {
			take(slices.IndexFunc(steps, func(s Step) bool { return s.Service == name && !s.Remove }))
		}
		step := steps[i]
		for j, old := range steps {
			if old.Successor == step.Service {
				changes[j] = f.makeWay(ctx, old, step)
				step.Optional = step.Optional && changes[j].Action != Remove
			}
		}
		changes[i] = f.step(ctx, step)
	}
	for i := range steps {
		take(i)
	}
	f.checkObjects(ctx)
	return changes
}

func (s Step) dependsOn() []string {
	if s.Platform == nil || s.Remove {
		return nil
	}
	return Work{Release: s.Platform}.DependsOn(s.Service)
}
