package install

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/readiness"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

// Apply executes the plan, and returns the channel once the updater has read it.
func (p *Plan) Apply(ctx context.Context) (*v1.ShturvalUpdateChannel, error) {
	// kubeadm is sent to the mirror only when the nodes are known to pull from it.
	for _, step := range []func(context.Context) error{
		p.applyAccess, p.preparePods, p.applyNodes, p.applyKubeadm, p.applySpecs, p.applyChart, p.awaitUpdater,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	p.say("Reading the channel")
	return p.cluster.Refresh(ctx)
}

func (p *Plan) applyNodes(ctx context.Context) error {
	if p.Containerd != nil {
		p.say("Pointing containerd at the mirror")
		if err := p.onNodes(ctx, p.setUp); err != nil {
			return err
		}
	}
	p.say("Checking that every node pulls from the mirror without a pull Secret")
	return p.onNodes(ctx, p.prove)
}

func (p *Plan) awaitUpdater(ctx context.Context) error {
	p.say("Waiting for the updater")
	var missing string
	err := wait.PollUntilContextTimeout(ctx, admin.Poll, startTimeout, true, func(ctx context.Context) (bool, error) {
		if err := p.observe(ctx); err != nil && ctx.Err() == nil {
			missing = err.Error()
		} else if err == nil {
			missing = p.found.missing()
		}
		return missing == "" && ctx.Err() == nil, nil
	})
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("after %s, %s%s; see: kubectl -n %s logs deployment/%s", startTimeout, missing, p.podTrouble(ctx), v1.Namespace, v1.Name)
}

// missing says what keeps an installation from being complete.
func (f installation) missing() string {
	switch {
	case f.deployment == nil || !rolledOut(f.deployment):
		return "the updater is not ready"
	case f.channel == nil || f.update == nil || f.record == nil:
		return "the updater has not made its objects from the chart's values"
	}
	return ""
}

func rolledOut(d *appsv1.Deployment) bool {
	s := d.Status
	return s.ObservedGeneration == d.Generation && s.AvailableReplicas > 0 && s.UpdatedReplicas == s.Replicas
}

func (p *Plan) podTrouble(ctx context.Context) string {
	var pods corev1.PodList
	_ = p.cluster.List(ctx, &pods, client.InNamespace(v1.Namespace), client.MatchingLabels{"app.kubernetes.io/component": "controller"}) // It only adds detail.
	for _, pod := range pods.Items {
		trouble := nodepod.StateOf(&pod).Message
		if c := readiness.Condition(&pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse {
			trouble = c.Message
		}
		if trouble != "" {
			return fmt.Sprintf(" (pod %s: %s)", pod.Name, strings.TrimSpace(trouble))
		}
	}
	return ""
}
