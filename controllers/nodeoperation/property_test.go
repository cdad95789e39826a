package nodeoperation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/fuzzing"
	"github.com/shturval-updater/shturval-updater/test/model"
)

func TestMain(m *testing.M) { fuzzing.Run(m, 150) }

// The controller, with its budget and its drains, takes every node of a model cluster out in turn, under the default settings.
// For a longer search, pass -rapid.checks and another -rapid.seed.
func TestNoRolloutTakesAWorkloadDown(t *testing.T) {
	var ended, stopped int
	rapid.Check(t, func(rt *rapid.T) {
		s := drawStory(rt)
		var (
			e   ending
			err error
		)
		synctest.Test(t, func(t *testing.T) { e, err = s.play(t.Context()) })
		if err = errors.Join(err, s.judge(e)); err != nil {
			rt.Fatalf("%v\n\n%s\n%s", err, s, e)
		}
		if len(e.left) == 0 {
			ended++
		} else {
			stopped++
		}
	})
	t.Logf("%d rollouts ended, and %d stopped", ended, stopped)
}

// story is a cluster, and what is asked of it.
type story struct {
	// nodes are in the order in which their operations are created.
	nodes          []string
	reasons        map[string]v1.OperationReason
	maxUnavailable int
	workloads      []model.Workload
	// forgetful means that the updater restarts before each round.
	forgetful bool
	seed      uint64
}

func (s story) String() string {
	text := fmt.Sprintf("%d of %v at a time, for %v; forgetful: %t; seed %d\n", s.maxUnavailable, s.nodes, s.reasons, s.forgetful, s.seed)
	for _, w := range s.workloads {
		text += fmt.Sprintf("%+v\n", w)
	}
	return text
}

func drawStory(t *rapid.T) story {
	s := story{nodes: []string{"a", "b", "c", "d"}[:pick(t, "nodes", 3, 2, 4)], reasons: map[string]v1.OperationReason{}}
	s.maxUnavailable, s.forgetful, s.seed = rapid.IntRange(1, len(s.nodes)).Draw(t, "maxUnavailable"), rapid.Bool().Draw(t, "forgetful"), rapid.Uint64().Draw(t, "seed")
	for _, node := range s.nodes {
		s.reasons[node] = pick(t, "reason", v1.OperationUpdate, v1.OperationUpdate, v1.OperationMaintenance)
	}
	// One that never returns stops the rollout, and so would hide what becomes of the others.
	for i := range rapid.IntRange(1, 3).Draw(t, "workloads") {
		s.workloads = append(s.workloads, drawWorkload(t, fmt.Sprint("app", i), s.nodes, i == 0 && rapid.Bool().Draw(t, "faulty")))
	}
	return s
}

func pick[T any](t *rapid.T, what string, from ...T) T { return rapid.SampledFrom(from).Draw(t, what) }

func drawWorkload(t *rapid.T, name string, nodes []string, faulty bool) model.Workload {
	w := model.Workload{
		Name: name, Nodes: nodes, Room: model.Anywhere, Startup: pick(t, "startup", 0, 20*time.Second, 5*time.Minute),
		Owner: pick(t, "owner", model.ParallelSet, model.Deployment, model.Operator, model.OrderedSet, model.Recreating, model.DaemonSet),
	}
	if w.Owner != model.DaemonSet {
		drawPlaces(t, &w, nodes)
		if w.Budget = pick(t, "budget", false, false, true); w.Budget {
			w.MinAvailable = rapid.IntRange(0, len(w.Nodes)).Draw(t, "minAvailable")
		}
	}
	if w.Owner == model.Operator {
		w.Reaction = pick(t, "reaction", 0, 10*time.Second, 3*time.Minute)
	}
	if w.Broken = pick(t, "broken", 0, 0, 0, 0, 1, len(w.Nodes)); faulty {
		w.Fault, w.Spared = pick(t, "fault", model.Crashes, model.Hangs, model.FitsNoNode, model.CannotPull, model.IsRefused), pick(t, "spared", 0, 1, 2)
	}
	return w
}

func drawPlaces(t *rapid.T, w *model.Workload, nodes []string) {
	rooms := []model.Room{model.Anywhere, model.Full, model.Apart}
	if w.Owner != model.Deployment && w.Owner != model.Recreating {
		rooms = append(rooms, model.LocalVolumes)
	}
	replicas := pick(t, "replicas", 2, 3, 4, 1)
	w.Room, w.Nodes = pick(t, "room", rooms...), rapid.Permutation(nodes).Draw(t, "nodes")[:min(replicas, len(nodes))]
	if w.Room != model.Apart && rapid.Bool().Draw(t, "crowded") {
		w.Nodes = rapid.SliceOfN(rapid.SampledFrom(nodes), replicas, replicas).Draw(t, "nodes")
	}
	if w.Room == model.Full {
		w.Spare = pick(t, "spare", append([]string{""}, nodes...)...)
	}
}

func (s story) judge(e ending) (err error) {
	if i := slices.IndexFunc(e.history, func(event model.Event) bool { return event.Cordoned > s.maxUnavailable }); i >= 0 {
		err = fmt.Errorf("too many nodes are out: %s", e.history[i])
	}
	for _, w := range s.workloads {
		if broken := s.judgeWorkload(w, e); broken != nil {
			err = errors.Join(err, fmt.Errorf("%s %w", w.Name, broken))
		}
	}
	if len(e.left) > 0 && !slices.ContainsFunc(s.workloads, s.mayStop) {
		err = errors.Join(err, errors.New("the rollout does not end, though every pod can return"))
	}
	if len(e.left) > 0 && !e.stalled {
		err = errors.Join(err, errors.New("the rollout has stopped, and does not say so"))
	}
	return err
}

func (s story) judgeWorkload(w model.Workload, e ending) error {
	ready := w.Nodes[w.Broken:]
	whole, spread, missingFrom := len(ready), false, ""
	for _, event := range e.history {
		if event.Workload != w.Name {
			continue
		}
		spread = spread || whole > 1 && slices.ContainsFunc(ready, func(node string) bool { return node != ready[0] })
		switch missing := whole - len(event.Ready); {
		case len(event.Ready) >= len(ready), missing <= 0:
		case missing > s.mayLose(w):
			return fmt.Errorf("has lost %d members: %s", missing, event)
		// Its pods go down with their hosts, and the pool's limit is the user's word on how many may.
		case w.Owner == model.DaemonSet:
		case missing == whole && spread:
			return fmt.Errorf("had ready members on different nodes, and has none: %s", event)
		case missing > 1 && !w.Budget && event.Node != missingFrom:
			return fmt.Errorf("has no budget, and loses a member while one from node %s is not back: %s", missingFrom, event)
		default:
			missingFrom = event.Node
		}
		ready = event.Ready
	}
	if len(e.left) == 0 && len(ready) < whole {
		return fmt.Errorf("had %d ready members, and has %d at the end of the rollout", whole, len(ready))
	}
	return nil
}

// hasRoom is true if some node always takes a replacement.
func (s story) hasRoom(w model.Workload) bool {
	return w.Room == model.Anywhere && s.maxUnavailable < len(s.nodes) && w.Fault != model.FitsNoNode && w.Fault != model.IsRefused
}

// mayLose is how many of a workload's ready members may be missing at once.
func (s story) mayLose(w model.Workload) int {
	switch {
	case w.Owner == model.DaemonSet:
		return s.maxUnavailable
	case w.Owner == model.Deployment && s.hasRoom(w) && w.Fault != model.Hangs && w.Broken == 0:
		return 0
	case !w.Budget && s.hasRoom(w):
		return 1
	}
	return len(w.Nodes)
}

// mayStop is true for a workload whose pods may never return, or whose budget may allow no node to be emptied.
func (s story) mayStop(w model.Workload) bool {
	switch {
	case w.Broken > 0 && w.Budget:
		return true
	// What was broken before holds nothing up, though a Deployment's replacements may work, and only later fail.
	case w.Broken == len(w.Nodes) && w.Spared == 0:
		return false
	case w.Fault != model.NoFault, w.Broken > 0 && w.Owner == model.OrderedSet:
		return true
	}
	return w.Budget && len(w.Nodes)-w.MinAvailable < s.mostStranded(w)
}

// mostStranded is how many members of a workload may have to be down together for a node to be empty.
func (s story) mostStranded(w model.Workload) (most int) {
	switch {
	case s.hasRoom(w) && w.Owner == model.Deployment:
		return 0
	case s.hasRoom(w), w.Room == model.Apart:
		return 1
	case w.Room == model.Anywhere:
		return len(w.Nodes)
	}
	for _, node := range s.nodes {
		most = max(most, strings.Count(strings.Join(w.Nodes, "")+w.Spare, node))
	}
	return most
}
