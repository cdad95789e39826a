package cycle

import (
	"slices"

	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

// followControlPlane leaves the order and etcd's membership to the KubeadmControlPlane. Each machine
// that it deletes waits at our hook, still serving, until its successor is healthy and our drain is done.
func (p *planner) followControlPlane() {
	p.Hook = p.old
	var held []*clusterapi.Machine
	for _, m := range p.going {
		if op := p.own(m); m.Hooked(clusterapi.CycleHook) && (op == nil || !op.Status.Step.RemovesMachine()) && !p.Hold {
			held = append(held, m)
		}
	}
	p.awaitLeave(held)
	held = withoutData(held)
	p.callOff(held)
	sound := !slices.ContainsFunc(p.fresh, func(m *clusterapi.Machine) bool { return !p.healthy(m) })
	for _, m := range held {
		switch {
		case m.Node == nil, sound && p.empty(m):
			p.Remove = append(p.Remove, m)
		case sound && len(p.owing()) == 0 && p.operation(m) == nil:
			p.Drain = append(p.Drain, m)
		}
	}
	if p.Blocker != "" {
		p.waitFor("new machines to be possible: " + p.Blocker)
	}
	p.explain(held)
	if !p.Hold && p.Status.WaitingFor == "" && len(p.old)+len(p.going) == 0 && len(p.fresh) == p.Status.Size {
		p.complete()
	}
}
