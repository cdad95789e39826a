package helm

import "github.com/shturval-updater/shturval-updater/internal/kube/operands"

// alteration is what a step does to an object. The zero value leaves it as it is today.
type alteration int

const (
	created alteration = iota + 1
	changed
	deleted
)

// plannedAction is the latest alteration of an object.
type plannedAction struct {
	alteration
	// by is nil for a removal.
	by *rehearsal
}

// replaces is true if today's object of that name, should there be one, is gone by then.
func (p plannedAction) replaces() bool { return p.alteration == created || p.alteration == deleted }

// outlook holds how the cluster will differ from today's, which is all that a dry run sees.
type outlook map[operands.Ref]plannedAction

func (a outlook) record(t *trial, by *rehearsal) {
	switch {
	case t.live == nil:
		a[t.id] = plannedAction{created, by}
	case t.changes():
		a[t.id] = plannedAction{changed, by}
	}
}

// has reports whether the route alters an object that fits.
func (a outlook) has(fits func(operands.Ref, plannedAction) bool) bool {
	for id, p := range a {
		if p.alteration != 0 && fits(id, p) {
			return true
		}
	}
	return false
}

// brings reports whether a step sees to it that the object exists.
func (a outlook) brings(id operands.Ref) bool {
	p, known := a[id]
	return known && p.alteration != deleted
}

// ensure notes an object that is made if it is absent, and otherwise left as it is.
func (a outlook) ensure(id operands.Ref) {
	if !a.brings(id) {
		a[id] = plannedAction{}
	}
}
