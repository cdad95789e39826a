package drain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/report"
)

// Prospect is what a drain would do about one pod.
type Prospect struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Workload  string `json:"workload"`
	Fate      Fate   `json:"action"`
	// Why explains any fate but Isolate.
	Why string `json:"why,omitempty"`
	// Remedy belongs to Block.
	Remedy string `json:"remedy,omitempty"`
	// LocalData names the emptyDir volumes that go with the pod.
	LocalData []string `json:"localData,omitempty"`

	// object and reason describe the problem of a pod that blocks. For an isolated one, object is the budget that it gets past.
	object, reason string
}

// Preview tells what a drain of a node would do, and changes nothing.
func (d Drainer) Preview(ctx context.Context, node string, o Options) ([]Prospect, error) {
	pods, err := d.podsOn(ctx, node)
	if err != nil {
		return nil, err
	}
	prospects, r := []Prospect{}, d.look(ctx)
	for i := range pods {
		prospect, err := r.foresee(ctx, &pods[i], o)
		if err != nil {
			return nil, err
		}
		prospects = append(prospects, prospect)
	}
	return prospects, nil
}

func (r *reader) foresee(ctx context.Context, pod *corev1.Pod, o Options) (Prospect, error) {
	p := Prospect{Namespace: pod.Namespace, Name: pod.Name, Workload: lineage{}.workload(pod), Fate: Stay, Why: whyStay(pod, o)}
	if p.Why != "" {
		return p, nil
	} else if pod.DeletionTimestamp != nil {
		p.Fate, p.Why = Evict, "it is shutting down already"
		return p, nil
	}
	v, err := r.judge(ctx, pod, o)
	// The drain would try all the same, and block unless a node is added.
	if err == nil && v.fate == Isolate && v.required {
		var why string
		if why, err = r.nowhereElse(pod); why != "" {
			v.block(v1.ReasonIsolationRequired, "requires isolation, but "+why, "add such a node, or remove the annotation "+v1.IsolationAnnotation)
		}
	}
	if err != nil {
		return p, err
	}
	p.Workload, p.Fate, p.Why, p.LocalData = v.workload(pod), v.fate, v.why, localData(pod)
	if p.Fate == Block {
		p.object, p.reason, p.Why, p.Remedy = p.Workload, v.reason, "it "+v.why, v.remedy
		return p, nil
	}
	return p, r.foreseeBudget(ctx, pod, &p)
}

// foreseeBudget follows the rules of the eviction API.
func (r *reader) foreseeBudget(ctx context.Context, pod *corev1.Pod, p *Prospect) error {
	list, err := r.in(ctx, pod.Namespace).budgets()
	if err != nil {
		return fmt.Errorf("list PodDisruptionBudgets: %w", err)
	}
	budgets := slices.DeleteFunc(slices.Clone(list.Items), func(b policyv1.PodDisruptionBudget) bool { return !selects(b.Spec.Selector, pod.Labels) })
	if len(budgets) == 0 || pod.Status.Phase == corev1.PodPending {
		return nil
	}
	var names []string
	for _, b := range budgets {
		names = append(names, b.Namespace+"/"+b.Name)
	}
	if len(budgets) > 1 {
		p.Fate, p.object, p.reason = Block, "PodDisruptionBudgets "+report.Names(names), v1.ReasonSeveralBudgets
		p.Why, p.Remedy = "the budgets "+report.Names(names)+" select the same pods, which Kubernetes then never evicts", "change or delete them so that each pod has one"
		return nil
	}
	// A selector does not count: the budget's other pods may each be tied to a node of their own.
	anywhere := *pod
	anywhere.Spec.NodeSelector, anywhere.Spec.Affinity = nil, nil
	nowhere, err := r.nowhereElse(&anywhere)
	if err != nil {
		return err
	}
	p.meet(budgets[0], pod, nowhere != "")
	return nil
}

// meet tells what one budget does to the prospect. With alone set, no other node would take it.
func (p *Prospect) meet(b policyv1.PodDisruptionBudget, pod *corev1.Pod, alone bool) {
	s, policy, name := b.Status, b.Spec.UnhealthyPodEvictionPolicy, b.Namespace+"/"+b.Name
	passesUnready := policy != nil && *policy == policyv1.AlwaysAllow || s.CurrentHealthy >= s.DesiredHealthy && s.DesiredHealthy > 0
	if !ready(pod) && passesUnready || s.DisruptionsAllowed > 0 && (!alone || s.DesiredHealthy == 0) {
		return
	}
	if p.object = "PodDisruptionBudget " + name; p.Fate == Isolate && s.CurrentHealthy >= s.DesiredHealthy {
		return
	}
	why := fmt.Sprintf("the budget %s allows no disruption, with %d healthy of the %d pods that it wants", name, s.CurrentHealthy, s.DesiredHealthy)
	p.Why, p.Remedy = strings.TrimSuffix(why+", and isolation cannot help, as "+p.Why, ", and isolation cannot help, as "), "mend or add replicas, or loosen the budget"
	if p.Fate, p.reason = Block, v1.ReasonBudgetExhausted; alone {
		p.Why, p.Remedy = "the budget "+name+" wants pods to stay healthy, and the cluster has no other node for them", "delete the budget for the update, or add a node"
	}
}
