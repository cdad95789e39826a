package health

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/finding"
	"github.com/shturval-updater/shturval-updater/internal/helm"
	"github.com/shturval-updater/shturval-updater/internal/operands"
	"github.com/shturval-updater/shturval-updater/internal/parallel"
)

// checkOperands looks at what the services cause to run. The updater's own pods are system pods.
func (s *survey) checkOperands(ctx context.Context) finding.List {
	var releases []operands.Release
	for _, one := range s.platform.services {
		if one.Err == nil && one.Revision > 0 && !one.updater {
			releases = append(releases, one.Footprint)
		}
	}
	found, err := s.searchOperands(ctx, releases)
	if err != nil {
		found.Unread("The operands of the services", err, Services)
	}
	return found
}

// searchOperands returns what it has found before an error too.
func (s *survey) searchOperands(ctx context.Context, releases []operands.Release) (finding.List, error) {
	if len(releases) == 0 {
		return nil, nil
	}
	// An owner can be of any kind, and the survey's client need not discover them.
	c, err := client.New(s.Config, client.Options{Scheme: s.Client.Scheme()})
	if err != nil {
		return nil, err
	}
	index := operands.NewIndex(c, releases)
	workloads, err := index.Workloads(ctx)
	if err != nil {
		return nil, err
	}
	found := slices.Concat(parallel.Map(servicesAtOnce, workloads, func(o operands.Operand) finding.List { return s.checkOperand(ctx, o) })...)
	err = index.EachPod(ctx, func(pod *corev1.Pod, of operands.Operand) {
		if p, bad := s.judgePod(pod); bad {
			found = append(found, blame(finding.List{{Check: Services, Problem: p}}, of)...)
		}
	})
	return found, err
}

// checkOperand passes over a workload that is gone or scaled to zero, which is its operator's affair.
func (s *survey) checkOperand(ctx context.Context, o operands.Operand) (found finding.List) {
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
func blame(found finding.List, o operands.Operand) finding.List {
	for i, f := range found {
		if f.Reason != v1.ReasonCheckUnknown {
			found[i].Message = fmt.Sprintf("%s; it runs for Helm release %s", f.Message, o.Release)
		}
	}
	return found
}
