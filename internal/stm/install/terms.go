package install

import (
	"fmt"
	"slices"

	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

// Terms are what a yes to the plan allows. They leave out the nodes, which all get the same, and come and go with an autoscaler.
func (p *Plan) Terms() admin.Terms {
	terms := append(slices.Clone(p.Changes), "The cluster is on release "+p.Version)
	for _, edit := range p.Kubeadm {
		terms = append(terms, fmt.Sprintf("kubeadm's %s goes from %q to %q", edit.Field, edit.From, edit.To))
	}
	return terms
}
