package health

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
)

// checkOperands looks at what the services cause to run. The updater's own pods are system pods.
func (s *snapshot) checkOperands(ctx context.Context) (found report.Findings) {
	var releases []operands.Release
	for _, one := range s.platform.services {
		if one.Err == nil && one.Revision > 0 && !one.updater {
			releases = append(releases, one.Footprint)
		}
	}
	index := operands.NewIndex(s.Client, releases)
	workloads, err := index.Workloads(ctx)
	found = slices.Concat(parallel.Map(servicesAtOnce, workloads, func(o operands.Operand) report.Findings { return s.checkOperand(ctx, o) })...)
	if err == nil {
		err = index.EachPod(ctx, func(pod *corev1.Pod, of operands.Operand) {
			if p, bad := s.judgePod(pod); bad {
				found = append(found, blame(report.Findings{{Check: Services, Problem: p}}, of)...)
			}
		})
	}
	if err != nil {
		found.Unread("The operands of the services", err, Services)
	}
	return found
}

// checkOperand passes over a workload that is gone or scaled to zero, which is its operator's affair.
func (s *snapshot) checkOperand(ctx context.Context, o operands.Operand) (found report.Findings) {
	w, err := s.readWorkload(ctx, helm.Workload{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name})
	switch {
	case absent(err):
	case err != nil:
		found.Unread(w.object(), err, Services)
	case w.short():
		found = s.explainShortage(ctx, w)
	}
	return blame(found, o)
}

// blame names the service in what was found of its operand.
func blame(found report.Findings, o operands.Operand) report.Findings {
	for i, f := range found {
		if f.Reason != v1.ReasonCheckUnknown {
			found[i].Message = fmt.Sprintf("%s; it runs for Helm release %s", f.Message, o.Release)
		}
	}
	return found
}
