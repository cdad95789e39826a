package drain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/podutils"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

// Prospect is what a drain would do about one pod.
type Prospect struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Workload  string `json:"workload"`
	Action    Action `json:"action"`
	// Why explains any action but Isolate.
	Why string `json:"why,omitempty"`
	// Remedy belongs to Block.
	Remedy string `json:"remedy,omitempty"`
	// LocalData names the emptyDir volumes that go with the pod.
	LocalData []string `json:"localData,omitempty"`
	// Warning says what the drain would cost the pod's workload, or what it would wait for.
	Warning string `json:"warning,omitempty"`

	// remarks are what Warning is made of.
	remarks []remark
	verdict verdict
	// object and reason describe the problem of a pod that blocks. For an isolated one, object is the PDB that it gets past.
	object, reason string
}

// remark is a note of the plan.
type remark struct{ reason, object, message string }

func (p *Prospect) remark(reason, object, message string) {
	p.remarks = append(p.remarks, remark{reason, object, message})
	p.Warning = strings.TrimPrefix(p.Warning+"; "+object+": "+message, "; ")
}

// Preview tells what a drain of a node would do, and changes nothing.
func (d Drainer) Preview(ctx context.Context, node string, o Options) ([]Prospect, error) {
	pods, err := d.podsOn(ctx, node)
	if err != nil {
		return nil, err
	}
	prospects, r, readyByNamespace := []Prospect{}, d.newReader(ctx), map[string]*readyPods{}
	for i := range pods {
		prospect, err := r.dryRunPod(ctx, &pods[i], o)
		if namespace := pods[i].Namespace; err == nil && prospect.leavesGap(&pods[i]) {
			if readyByNamespace[namespace] == nil {
				readyByNamespace[namespace] = newReadyPods()
				err = d.eachPod(ctx, namespace, metav1.ListOptions{}, readyByNamespace[namespace].add)
			}
			if err == nil {
				err = r.dryRunGap(ctx, &pods[i], &prospect, readyByNamespace[namespace])
			}
		}
		if err != nil {
			return nil, err
		}
		prospects = append(prospects, prospect)
	}
	return prospects, nil
}

func (r *reader) dryRunPod(ctx context.Context, pod *corev1.Pod, o Options) (Prospect, error) {
	p := Prospect{Namespace: pod.Namespace, Name: pod.Name, Workload: lineage{}.workload(pod), Action: Stay, Why: whyStay(pod, o)}
	if p.Why != "" {
		return p, nil
	} else if pod.DeletionTimestamp != nil {
		p.Action, p.Why = Evict, "it is shutting down already"
		return p, nil
	}
	v, err := r.judge(ctx, pod, o, time.Now())
	// The drain would try all the same, and block unless a node is added.
	if err == nil && v.action == Isolate && v.required {
		var why string
		if why, err = r.nowhereElse(ctx, pod, v.lineage); why != "" {
			v.block(v1.ReasonIsolationRequired, "requires isolation, but "+why, "add such a node, or remove the annotation "+v1.IsolationAnnotation)
		}
	}
	if err != nil {
		return p, err
	}
	p.Workload, p.Action, p.Why, p.LocalData, p.verdict = v.workload(pod), v.action, v.why, localData(pod), v
	if p.Action == Block {
		p.object, p.reason, p.Why, p.Remedy = p.Workload, v.reason, "it "+v.why, v.remedy
		return p, nil
	}
	if r := v.reprieve; r.limit > 0 {
		p.remark(r.reason, p.Workload, fmt.Sprintf("%s; a drain gives it up to %s to finish, and then moves it", r.why, r.limit))
	}
	return p, r.dryRunPDB(ctx, pod, &p)
}

// dryRunPDB follows the rules of the eviction API.
func (r *reader) dryRunPDB(ctx context.Context, pod *corev1.Pod, p *Prospect) error {
	pdbs, err := r.budgetsIn(ctx, pod.Namespace)
	if err != nil {
		return err
	}
	budgets := budgetsOver(pdbs, pod)
	if len(budgets) == 0 || pod.Status.Phase == corev1.PodPending {
		return nil
	}
	var names []string
	for _, b := range budgets {
		names = append(names, b.Namespace+"/"+b.Name)
	}
	if len(budgets) > 1 {
		p.Action, p.object, p.reason = Block, "PodDisruptionBudgets "+report.Names(names), v1.ReasonSeveralBudgets
		p.Why, p.Remedy = "the budgets "+report.Names(names)+" select the same pods, which Kubernetes then never evicts", "change or delete them so that each pod has one"
		return nil
	}
	// A selector does not count: the PDB's other pods may each be tied to a node of their own.
	nodes, err := r.nodes()
	if err != nil {
		return err
	}
	p.meet(budgets[0], pod, !slices.ContainsFunc(nodes, func(n *corev1.Node) bool { return n.Name != pod.Spec.NodeName && workload.Tolerates(&pod.Spec, n) }))
	return nil
}

// meet tells what one PDB does to the prospect. With alone set, no other node would take it.
func (p *Prospect) meet(b policyv1.PodDisruptionBudget, pod *corev1.Pod, alone bool) {
	s, policy, name := b.Status, b.Spec.UnhealthyPodEvictionPolicy, b.Namespace+"/"+b.Name
	passesUnready := policy != nil && *policy == policyv1.AlwaysAllow || s.CurrentHealthy >= s.DesiredHealthy && s.DesiredHealthy > 0
	if !podutils.IsPodReady(pod) && passesUnready || s.DisruptionsAllowed > 0 && (!alone || s.DesiredHealthy == 0) {
		return
	}
	object := "PodDisruptionBudget " + name
	switch operator := operatorOf(b, pod); {
	case uncounted(b) != "":
		p.Action, p.object, p.reason = Block, object, v1.ReasonBudgetExhausted
		p.Why = "Kubernetes cannot count the pods of the PDB " + name + ", and so evicts none (" + uncounted(b) + ")"
		p.Remedy = "give the PDB a whole number as minAvailable, which needs no count from the pods' owner"
		return
	case s.CurrentHealthy < s.DesiredHealthy:
	case p.Action == Isolate:
		p.object = object
		return
	case operator != "" && !alone:
		p.remark(v1.ReasonOperatorBudget, object, "it allows no disruption now, and belongs to "+operator+", whose operator may open it on the cordon; the drain tries, and stops at its timeout if not")
		return
	}
	p.object = object
	why := fmt.Sprintf("the PDB %s allows no disruption, with %d healthy of the %d pods that it wants", name, s.CurrentHealthy, s.DesiredHealthy)
	if own := ownReason(b); own != "" {
		why += " (" + own + ")"
	}
	p.Why, p.Remedy = strings.TrimSuffix(why+", and isolation cannot help, as "+p.Why, ", and isolation cannot help, as "), "fix or add replicas, or loosen the PDB"
	if p.Action, p.reason = Block, v1.ReasonBudgetExhausted; alone {
		p.Why, p.Remedy = "the PDB "+name+" wants pods to stay healthy, and the cluster has no other node for them", "delete the PDB for the update, or add a node"
	}
	if operator := operatorOf(b, pod); operator != "" && !alone {
		p.Remedy = "fix the pods of " + operator + ", whose operator keeps the PDB"
	}
}
