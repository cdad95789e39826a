package cycle

import (
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

func holdsData(m *clusterapi.Machine) bool { return m.VolumeLoss() != "" }

// withoutData leaves out the machines that have the only copy of a volume. They stay in service.
func withoutData(machines []*clusterapi.Machine) []*clusterapi.Machine {
	return slices.DeleteFunc(slices.Clone(machines), holdsData)
}

// awaitLeave names the first of some machines that may not go without a person's leave.
func (p *planner) awaitLeave(machines []*clusterapi.Machine) {
	if i := slices.IndexFunc(machines, holdsData); i >= 0 {
		p.waitFor("a person: " + machines[i].VolumeLoss())
	}
}

// keepsData refuses to begin with a control plane that would be held halfway, as its rollout cannot be undone.
func (t Target) keepsData() error {
	if i := slices.IndexFunc(t.Owner.Machines, holdsData); i >= 0 && t.Owner.ControlPlane != nil && !t.Owner.Borrowed() {
		return refuse(v1.ReasonLocalVolumes, "%s", t.Owner.Machines[i].VolumeLoss())
	}
	return nil
}

// Holds warns of each machine at which a cycle would wait for a person.
func Holds(owner *clusterapi.Owner) (warnings []string) {
	for _, m := range owner.Machines {
		if holdsData(m) {
			warnings = append(warnings, "the cycle will wait, as "+m.VolumeLoss())
		}
	}
	return warnings
}
