package clusterapi

import (
	"sync"
	"time"
)

// SetTeardown sets how long the provider takes to delete a machine, whose node runs meanwhile. At first it takes no time.
func (r *Rig) SetTeardown(d time.Duration) {
	r.provider.set(func(p *provider) { p.teardown = d })
}

// HoldTeardown keeps every deletion of a machine from ending until release is called.
func (r *Rig) HoldTeardown() (release func()) {
	r.provider.set(func(p *provider) { p.holds++ })
	return sync.OnceFunc(func() { r.provider.set(func(p *provider) { p.holds-- }) })
}

// HoldJoins keeps the nodes of new machines from registering until release is called.
func (r *Rig) HoldJoins() (release func()) {
	r.provider.set(func(p *provider) { p.joinHolds++ })
	return sync.OnceFunc(func() { r.provider.set(func(p *provider) { p.joinHolds-- }) })
}

// SetFault overrides the template for the machines that a pool, or ControlPlaneName, gets from now on.
// The zero value ends that, and heals no machine that has the fault.
func (r *Rig) SetFault(pool string, fault TemplateSpec) {
	r.provider.set(func(p *provider) { p.faults[pool] = fault })
}

// SetMachineReady changes the Ready condition of a StubMachine, which core shows as its Machine's
// InfrastructureReady. The node is not affected.
func (r *Rig) SetMachineReady(machine string, ready bool) {
	r.t.Helper()
	var stub StubMachine
	r.must(r.Client.Get(r.t.Context(), Key(machine), &stub))
	r.must(r.provider.patch(r.t.Context(), &stub, func() {
		if ready {
			stub.setReady(true, "Running", "")
		} else {
			stub.setReady(false, "InstanceUnhealthy", "the instance fails its status checks")
		}
	}))
}

func (p *provider) set(change func(*provider)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(p)
}
