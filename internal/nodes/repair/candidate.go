// Package repair decides which nodes are unhealthy, and which of those are replaced now. But for its ledger, it reads no client and no clock.
package repair

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

// Policy is the settings in force for one node.
type Policy struct {
	// Off says who has turned automatic repair off. It is empty while that is on.
	Off                                                                                         string
	NotReady, DiskPressure, MachineUnavailable, MachineNotStarted, NodeMissing, ForceDrainAfter time.Duration
	// ForcesServing is true where a person has set ForceDrainAfter.
	ForcesServing bool
}

// PolicyOf lays a pool's settings over the cluster's. The pool may be nil.
func PolicyOf(cluster v1.AutoRepair, pool *v1.ShturvalNodePool) Policy {
	var own v1.AutoRepair
	if pool != nil {
		own = pool.Spec.AutoRepair
	}
	first := func(own, cluster *metav1.Duration, usual time.Duration) time.Duration {
		return cmp.Or(own, cluster, &metav1.Duration{Duration: usual}).Duration
	}
	p := Policy{
		NotReady:           first(own.NotReady, cluster.NotReady, 10*time.Minute),
		DiskPressure:       first(own.DiskPressure, cluster.DiskPressure, 30*time.Minute),
		MachineUnavailable: first(own.MachineUnavailable, cluster.MachineUnavailable, 10*time.Minute),
		MachineNotStarted:  first(own.MachineNotStarted, cluster.MachineNotStarted, 30*time.Minute),
		NodeMissing:        first(own.NodeMissing, cluster.NodeMissing, 10*time.Minute),
		ForceDrainAfter:    first(own.ForceDrainAfter, cluster.ForceDrainAfter, time.Hour),
		ForcesServing:      own.ForceDrainAfter != nil || cluster.ForceDrainAfter != nil,
	}
	if !cluster.On() {
		p.Off = "the cluster"
	} else if !own.On() {
		p.Off = "pool " + pool.Name
	}
	return p
}

// Symptom is one of the five conditions. It is zero for a healthy node.
type Symptom struct {
	Cause string
	// Text is such as "node worker-1 is not Ready".
	Text       string
	Since, Due time.Time
}

// Candidate is a node, a machine, or both.
type Candidate struct {
	Node    *kubeadm.Node
	Machine *clusterapi.Machine
	// Pool may be nil.
	Pool *v1.ShturvalNodePool
	Policy
	Symptom
}

// Name is that of the node or, without one, of the machine.
func (p *Candidate) Name() string {
	if p.Node != nil {
		return p.Node.Name
	}
	return p.Machine.Name
}

// Overdue is true once a symptom has lasted for its time.
func (p *Candidate) Overdue(now time.Time) bool { return p.Cause != "" && !now.Before(p.Due) }

func (p *Candidate) owner() *clusterapi.Owner {
	if p.Machine == nil {
		return nil
	}
	return p.Machine.Owner
}

func (p *Candidate) asked() bool {
	return p.Machine != nil && p.Machine.AskedForRepair() || p.Node != nil && p.Node.AskedForRepair()
}

func (p *Candidate) deleting() bool { return p.Machine != nil && p.Machine.Deleting() }

func (p *Candidate) down() bool { return p.Node == nil || !p.Node.Ready }

func (p *Candidate) controlPlane() bool {
	return p.Node != nil && p.Node.ControlPlane || p.owner() != nil && p.owner().ControlPlane != nil
}

// group is what the limits count by. Machines in no pool go by their owner.
func (p *Candidate) group() string {
	switch {
	case p.Pool != nil:
		return "pool " + p.Pool.Name
	case p.owner() != nil:
		return p.owner().String()
	}
	return "the nodes in no pool"
}

func (p *Candidate) zone() (zone string) {
	if p.Node != nil {
		zone = p.Node.Labels[corev1.LabelTopologyZone]
	}
	if p.Machine != nil {
		zone = cmp.Or(zone, p.Machine.Spec.FailureDomain)
	}
	return zone
}

// Examine returns every node and every machine, each with its symptom.
func Examine(f *clusterapi.Inventory, pools []v1.ShturvalNodePool, settings v1.AutoRepair) (candidates []*Candidate) {
	b, ofOwner := budget.New(pools, f.Nodes, nil), map[*clusterapi.Owner]*v1.ShturvalNodePool{}
	for i := range f.Nodes {
		p := &Candidate{Node: &f.Nodes[i], Machine: f.MachineOf(f.Nodes[i].Name), Pool: b.First(f.Nodes[i].Name)}
		candidates, ofOwner[p.owner()] = append(candidates, p), cmp.Or(ofOwner[p.owner()], p.Pool)
	}
	// A machine without a node is in the pool of its siblings, or in the one that they were in.
	for i, pool := range pools {
		for _, name := range append(slices.Clone(pool.Status.Owners), clusterapi.KindDeployment+" "+pool.Spec.ClusterAPI.MachineDeployment) {
			ofOwner[f.Owner(name)] = cmp.Or(ofOwner[f.Owner(name)], &pools[i])
		}
	}
	delete(ofOwner, nil)
	for _, m := range f.Machines {
		if m.Node == nil {
			candidates = append(candidates, &Candidate{Machine: m, Pool: ofOwner[m.Owner]})
		}
	}
	for _, p := range candidates {
		if p.Policy = PolicyOf(settings, p.Pool); !p.deleting() {
			p.Symptom = p.examine()
		}
	}
	return candidates
}

// examine returns the symptom that is due first.
func (p *Candidate) examine() Symptom {
	var found []Symptom
	add := func(cause, text string, limit time.Duration, since ...time.Time) {
		latest := slices.MaxFunc(since, time.Time.Compare)
		found = append(found, Symptom{cause, text, latest, latest.Add(limit)})
	}
	if n := p.Node; n != nil && !n.Ready {
		add(v1.CauseNotReady, "node "+n.Name+" is not Ready", p.NotReady, n.ReadyChanged, n.Created, n.Tainted)
	}
	if n := p.Node; n != nil && !n.DiskPressure.IsZero() {
		add(v1.CauseDiskPressure, "node "+n.Name+" has DiskPressure", p.DiskPressure, n.DiskPressure)
	}
	// A machine is available while its provider calls it ready. Cluster API's own Available needs a node too.
	if m := p.Machine; m != nil {
		infrastructure, bootstrap := m.Condition(clusterv1.MachineInfrastructureReadyCondition), m.Condition(clusterv1.MachineBootstrapConfigReadyCondition)
		switch node := m.Condition(clusterv1.MachineNodeReadyCondition); {
		case !m.Provisioned() && m.Node == nil && m.Spec.Bootstrap.DataSecretName != nil:
			add(v1.CauseMachineNotStarted, m.Trouble(), p.MachineNotStarted, m.CreationTimestamp.Time, bootstrap.LastTransitionTime.Time)
		case !m.Provisioned():
		case infrastructure.Status == metav1.ConditionFalse:
			add(v1.CauseMachineUnavailable, clusterapi.Explained("machine "+m.Name+" is unavailable", infrastructure), p.MachineUnavailable, infrastructure.LastTransitionTime.Time)
		case infrastructure.Status == metav1.ConditionTrue && m.Node == nil && node.Status != metav1.ConditionTrue && !blind(node):
			add(v1.CauseNodeMissing, m.Trouble(), p.NodeMissing, infrastructure.LastTransitionTime.Time, node.LastTransitionTime.Time)
		}
	}
	if len(found) == 0 {
		return Symptom{}
	}
	return slices.MinFunc(found, func(a, b Symptom) int { return a.Due.Compare(b.Due) })
}

// blind is true if a condition only says that Cluster API cannot see the node. Its time is then not the node's.
func blind(c metav1.Condition) bool {
	return c.Reason == clusterv1.MachineNodeConnectionDownReason || c.Reason == clusterv1.MachineNodeInternalErrorReason
}
