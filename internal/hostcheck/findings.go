package hostcheck

import (
	"cmp"
	"slices"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/finding"
	"github.com/shturval-updater/shturval-updater/internal/report"
)

// findings makes one finding of what many nodes have in common.
type findings struct {
	general finding.List
	nodes   map[remark][]string
	// harmless marks the remarks that are only notes.
	harmless map[remark]bool
}

type remark struct {
	check                   v1.CheckName
	reason, message, remedy string
}

func (f *findings) add(node string, r remark) {
	if f.nodes == nil {
		f.nodes, f.harmless = map[remark][]string{}, map[remark]bool{}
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

func (f *findings) list() finding.List {
	all := slices.Clone(f.general)
	for r, nodes := range f.nodes {
		kind := "Nodes "
		if len(nodes) == 1 {
			kind = "Node "
		}
		slices.Sort(nodes)
		all.Add(r.check, r.reason, kind+report.Names(nodes), report.Clip(r.message), r.remedy)
		all[len(all)-1].Harmless = f.harmless[r]
	}
	slices.SortFunc(all, func(a, b finding.Finding) int {
		return cmp.Or(cmp.Compare(a.Check, b.Check), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Message, b.Message))
	})
	return all
}

// edited notes a difference that kubeadm would erase, unless a patch may bring it back.
func (c *checker) edited(node string, r remark) {
	if c.PatchesDir != "" {
		c.found.unknown(node, r.check, r.message+"; kubeadm erases that unless a patch in "+c.PatchesDir+" sets it, which cannot be seen from here")
		return
	}
	r.message += "; kubeadm would erase that"
	c.found.add(node, r)
}

// enumerate names all, as each has to be mended.
func enumerate(names []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
}
