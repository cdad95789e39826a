package nodeoperation

import (
	"encoding/json"
	"fmt"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/nodepod"
)

// Saving a snapshot changes nothing that runs, so a failure is simply tried again.
const snapshotRetry = 30 * time.Second

// saveSnapshot keeps the control plane untouched until a verified snapshot of etcd is on its node.
func (s situation) saveSnapshot() decision {
	saved := &v1.EtcdSnapshot{}
	switch phase := s.pod.Phase; {
	case phase == nodepod.Succeeded && json.Unmarshal([]byte(s.pod.Message), saved) == nil && saved.Path != "":
		d := s.enter(v1.StepUpgradingControlPlane)
		saved.Node, d.snapshot = s.node.Name, saved
		return d
	case s.noSnapshot:
		return s.enter(v1.StepUpgradingControlPlane)
	case phase == nodepod.Running && s.now.Sub(s.pod.Created) >= s.timeout:
		return s.timedOut(s.pod.Message)
	case phase == nodepod.Absent || phase == nodepod.Running:
		d := s.wait(s.pod.Message)
		d.createPod = phase == nodepod.Absent
		return d
	}
	d := s.stall(v1.ReasonHostTaskFailed, fmt.Sprintf("No snapshot of etcd could be saved on node %s, so its control plane is untouched: %s\n"+
		"Mend the cause, and it is tried again by itself; or save one yourself, and waive the check %s", s.node.Name, s.pod.Message, v1.CheckEtcdSnapshot))
	d.deletePod = s.now.Sub(s.pod.Created) >= snapshotRetry && s.now.Sub(s.pod.Ended) >= snapshotRetry
	return d
}
