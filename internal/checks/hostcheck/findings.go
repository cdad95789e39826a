package hostcheck

import (
	"cmp"
	"slices"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// findings makes one finding of what many nodes have in common.
type findings struct {
	general report.Findings
	nodes   map[remark][]string
	// harmless marks the remarks that are only notes, and open those that are undecided.
	harmless, open map[remark]bool
}

type remark struct {
	check                   v1.CheckName
	reason, message, remedy string
}

func (f *findings) add(node string, r remark) {
	if f.nodes == nil {
		f.nodes, f.harmless, f.open = map[remark][]string{}, map[remark]bool{}, map[remark]bool{}
	}
	f.nodes[r] = append(f.nodes[r], node)
}

func (f *findings) note(node string, r remark) {
	f.add(node, r)
	f.harmless[r] = true
}

func (f *findings) unknown(node string, check v1.CheckName, message string) {
	f.add(node, remark{check: check, reason: v1.ReasonCheckUnknown, message: message})
}

// undecided is unknown, for what was seen in full and turns on something that only the node can tell.
func (f *findings) undecided(node string, check v1.CheckName, message string) {
	f.unknown(node, check, message)
	f.open[remark{check: check, reason: v1.ReasonCheckUnknown, message: message}] = true
}

func (f *findings) list() report.Findings {
	all := slices.Clone(f.general)
	for r, nodes := range f.nodes {
		slices.Sort(nodes)
		all.Add(r.check, r.reason, report.NodesObject(nodes), report.Clip(r.message), r.remedy)
		last := &all[len(all)-1]
		last.Harmless, last.Undecided, last.Nodes = f.harmless[r], f.open[r], nodes
	}
	slices.SortFunc(all, func(a, b report.Finding) int {
		return cmp.Or(cmp.Compare(a.Check, b.Check), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Message, b.Message))
	})
	return all
}

// edited notes a difference that kubeadm would erase, unless a patch may bring it back.
func (c *checker) edited(node string, r remark) {
	if c.PatchesDir != "" {
		c.found.undecided(node, r.check, r.message+"; kubeadm erases that unless a patch in "+c.PatchesDir+" sets it, which cannot be seen from here")
		return
	}
	r.message += "; kubeadm would erase that"
	c.found.add(node, r)
}

// enumerate names all, as each has to be fixed.
func enumerate(names []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
}
