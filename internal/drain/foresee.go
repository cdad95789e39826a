package drain

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/finding"
)

const podsInPage = 500

// Foresee finds what would block the drains of some nodes, each with its options, and changes nothing.
// Its notes name the budgets that isolation solves, and the data that is lost.
func (d Drainer) Foresee(ctx context.Context, nodes map[string]Options) (found finding.List) {
	type key struct{ object, reason string }
	seen, r := map[key]bool{}, d.look(ctx)
	first := func(object, reason string) bool {
		defer func() { seen[key{object, reason}] = true }()
		return !seen[key{object, reason}]
	}
	for options := (metav1.ListOptions{Limit: podsInPage}); ; {
		page, err := d.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			found.Unread("Pods", err, v1.CheckDrains)
			return found
		}
		for i := range page.Items {
			pod := &page.Items[i]
			o, drained := nodes[pod.Spec.NodeName]
			if !drained {
				continue
			}
			r.keepOnly(pod.Namespace)
			if p, err := r.foresee(ctx, pod, o); err == nil {
				p.report(&found, o, first)
			} else if first(pod.Namespace, "") {
				found.Unread("Namespace "+pod.Namespace, err, v1.CheckDrains)
			}
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return found
		}
	}
}

// keepOnly forgets the other namespaces, as pods are listed by namespace.
func (r *reader) keepOnly(name string) {
	if r.namespaces[name] == nil {
		clear(r.namespaces)
	}
}

func (p Prospect) report(found *finding.List, o Options, first func(object, reason string) bool) {
	switch {
	case p.Fate == Block && o.Force && first(p.object, v1.ReasonForced):
		found.Note(v1.CheckDrains, v1.ReasonForced, p.object, fmt.Sprintf("%s; after %s the drain deletes its pods", p.Why, o.Timeout))
	case p.Fate == Block && !o.Force && first(p.object, p.reason):
		found.Add(v1.CheckDrains, p.reason, p.object, p.Why, p.Remedy)
	case p.Fate == Isolate && p.object != "" && first(p.object, v1.ReasonSolvedByIsolation):
		found.Note(v1.CheckDrains, v1.ReasonSolvedByIsolation, p.object, "it allows no disruption; isolation solves that, as each replacement starts first")
	}
	if p.Fate != Block && len(p.LocalData) > 0 && first(p.Workload, v1.ReasonLocalData) {
		found.Note(v1.CheckDrains, v1.ReasonLocalData, p.Workload, "its pods lose the emptyDir "+strings.Join(p.LocalData, ", "))
	}
}
