package nodeoperation

import (
	"encoding/json"
	"fmt"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
)

const repeatAfter = 30 * time.Second

// prepare keeps an outdated node in service until it holds the binaries and images. A hop has done that for its own nodes.
func (s snapshot) prepare() decision {
	if s.pod.Phase == nodepod.Succeeded {
		d := s.enter(v1.StepDraining)
		d.deletePod = true
		return d
	}
	return s.repeat(fmt.Sprintf("Node %s cannot be prepared, and is untouched: %s\nFix the cause, and it is tried again by itself", s.node.Name, s.pod.Message))
}

// repeat runs a task that changes nothing that runs, so a failure is simply tried again.
func (s snapshot) repeat(failure string) decision {
	switch phase := s.pod.Phase; {
	case phase == nodepod.Running && s.now.Sub(s.pod.Created) >= s.timeout:
		return s.timedOut(s.pod.Advised())
	case phase == nodepod.Absent || phase == nodepod.Running:
		d := s.wait(s.pod.Advised())
		d.createPod = phase == nodepod.Absent
		return d
	}
	d := s.stall(v1.ReasonHostTaskFailed, failure)
	d.deletePod = s.now.Sub(s.pod.Created) >= repeatAfter && s.now.Sub(s.pod.Ended) >= repeatAfter
	return d
}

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
