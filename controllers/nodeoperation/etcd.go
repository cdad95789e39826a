package nodeoperation

import (
	"encoding/json"
	"fmt"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
)

// saveSnapshot keeps the control plane untouched until a verified snapshot of etcd is on its node.
func (s snapshot) saveSnapshot() decision {
	saved := &v1.EtcdSnapshot{}
	switch {
	case s.pod.Phase == nodepod.Succeeded && json.Unmarshal([]byte(s.pod.Message), saved) == nil && saved.Path != "":
		d := s.enter(v1.StepUpgradingControlPlane)
		saved.Node, d.snapshot = s.node.Name, saved
		return d
	case s.noSnapshot:
		return s.enter(v1.StepUpgradingControlPlane)
	}
	return s.repeat(fmt.Sprintf("No snapshot of etcd could be saved on node %s, so its control plane is untouched: %s\n"+
		"Fix the cause, and it is tried again by itself; or save one yourself, and waive the check %s", s.node.Name, s.pod.Message, v1.CheckEtcdSnapshot))
}
