package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// These keep a Memory within a ConfigMap. What goes beyond them is remembered less exactly, and never forgotten.
const (
	maxFailures = 5
	maxNodes    = 50
	maxBeside   = 10
)

// Memory holds the problems that have not been seen to go away. A check that can no longer look at one has not passed.
type Memory []Failure

// Failure is a problem that a check has found.
type Failure struct {
	Check v1.CheckName `json:"check"`
	v1.Problem
	// Nodes names those that have it.
	Nodes []string `json:"nodes,omitempty"`
	// More is true if it also stands for objects that are not named.
	More bool `json:"more,omitempty"`
	// Beside has the objects that the check could not see when it found this, and which therefore do not hide it.
	Beside []string `json:"beside,omitempty"`
}

func (f Finding) failed() bool { return !f.Harmless && f.Reason != v1.ReasonCheckUnknown }

func (f Finding) blind() bool {
	return !f.Harmless && !f.Undecided && f.Reason == v1.ReasonCheckUnknown
}

func (f Finding) nodes() []string {
	if node, is := strings.CutPrefix(f.Object, "Node "); is && f.Nodes == nil {
		return []string{node}
	}
	return f.Nodes
}

// hiddenBy reports whether the failure could still be there, unseen because of an unknown.
func (f Failure) hiddenBy(u Finding) bool {
	switch nodes := u.nodes(); {
	case u.Check != f.Check || !u.blind():
		return false
	case nodes != nil && !f.More:
		return slices.ContainsFunc(f.Nodes, func(node string) bool { return slices.Contains(nodes, node) })
	case u.Object == f.Object:
		return true
	}
	return !slices.Contains(f.Beside, u.Object) && (f.More || !sameKind(u.Object, f.Object))
}

// sameKind is true of two objects such as "Helm release a/b" and "Helm release c/d".
func sameKind(a, b string) bool {
	kind := func(object string) string { return object[:max(strings.LastIndex(object, " "), 0)] }
	return kind(a) == kind(b) && strings.Contains(a, "/") && strings.Contains(b, "/")
}

func (f Failure) is(now Finding) bool {
	return now.failed() && now.Check == f.Check && now.Reason == f.Reason && Brief(now.Object) == f.Object
}

// Recall adds to the findings each failure that an unknown among them hides.
func (m Memory) Recall(found Findings) Findings {
	all := slices.Clone(found)
	for _, f := range m {
		if i := slices.IndexFunc(found, f.hiddenBy); i >= 0 && !slices.ContainsFunc(found, f.is) {
			message := fmt.Sprintf("%s. That was found earlier, and stands until it is seen to be fixed, but the check cannot look now (%s: %s)", f.Message, found[i].Object, found[i].Message)
			all.Add(f.Check, f.Reason, f.Object, message, strings.TrimPrefix(f.Remedy+", and fix what keeps the check from looking", ", and "))
		}
	}
	return all
}

// Scope is what a run of the checks has covered.
type Scope struct {
	Checks []v1.CheckName
	// Node is empty where all were looked at.
	Node string
}

// After returns what is to be remembered once a run has made its findings.
func (m Memory) After(found Findings, scope Scope) (next Memory) {
	for _, now := range found {
		if now.failed() && slices.Contains(scope.Checks, now.Check) {
			next = append(next, m.failure(now, found))
		}
	}
	for _, f := range m {
		if left, stands := f.unseen(found, scope); stands {
			next = next.with(left)
		}
	}
	slices.SortStableFunc(next, func(a, b Failure) int {
		return cmp.Or(cmp.Compare(a.Check, b.Check), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Reason, b.Reason))
	})
	return next.bounded()
}

// failure keeps the words that are on record, as each change of the record brings another run.
func (m Memory) failure(now Finding, found Findings) Failure {
	f := Failure{Check: now.Check, Nodes: slices.Clone(now.nodes()), Problem: BriefProblem(now.Problem)}
	if i := slices.IndexFunc(m, func(old Failure) bool { return old.is(now) }); i >= 0 {
		f.Problem = m[i].Problem
	}
	for _, u := range found {
		if u.Check == now.Check && u.blind() && len(f.Beside) < maxBeside && !slices.ContainsFunc(m, func(old Failure) bool { return old.More && old.hiddenBy(u) }) {
			f.Beside = append(f.Beside, u.Object)
		}
	}
	return f
}

// unseen returns as much of a failure as the run could not look at.
func (f Failure) unseen(found Findings, scope Scope) (left Failure, stands bool) {
	switch {
	case !slices.Contains(scope.Checks, f.Check), f.More && scope.Node != "":
		return f, true
	case f.More || f.Nodes == nil:
		return f, slices.ContainsFunc(found, f.hiddenBy)
	}
	left = f
	left.Nodes = slices.DeleteFunc(slices.Clone(f.Nodes), func(node string) bool {
		one := f
		one.Nodes = []string{node}
		return (scope.Node == "" || scope.Node == node) && !slices.ContainsFunc(found, one.hiddenBy)
	})
	if len(left.Nodes) < len(f.Nodes) && len(left.Nodes) > 0 {
		left.Object = NodesObject(left.Nodes)
	}
	return left, len(left.Nodes) > 0
}

// NodesObject is the object of a finding about one node or several.
func NodesObject(nodes []string) string {
	if len(nodes) == 1 {
		return "Node " + nodes[0]
	}
	return "Nodes " + Names(nodes)
}

func (m Memory) with(f Failure) Memory {
	i := slices.IndexFunc(m, func(other Failure) bool { return other.Check == f.Check && other.Problem == f.Problem })
	if i < 0 {
		return append(m, f)
	}
	m[i].More = m[i].More || f.More
	m[i].Nodes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(m[i].Nodes, f.Nodes))))
	return m
}

// bounded takes a Memory that is sorted by check.
func (m Memory) bounded() (kept Memory) {
	count := map[v1.CheckName]int{}
	for _, f := range m {
		if count[f.Check]++; count[f.Check] > maxFailures {
			kept[len(kept)-1].More = true
			continue
		}
		if len(f.Nodes) > maxNodes {
			f.Nodes, f.More = nil, true
		}
		kept = append(kept, f)
	}
	return kept
}
