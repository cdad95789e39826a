package nodeoperation

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
)

// actor carries a decision out, and notes that in the operation's status in memory.
type actor struct {
	live, direct client.Client
	cache        client.Reader
	nodes        *kubeadm.NodeLister
	clock        clock.PassiveClock
	drainer      drain.Drainer
	events       events.EventRecorder

	admissions admissions
}

// act works only on the step that is stored, so admission is on record before the node is touched.
func (a *actor) act(ctx context.Context, op *v1.ShturvalNodeOperation, s snapshot, d decision) (err error) {
	if err := a.mark(ctx, op, s, d); err != nil {
		return err
	}
	switch {
	case d.step == v1.StepCompleted, d.backInService:
		err = a.undo(ctx, op, d.unfinished != "" && op.Spec.Reason == v1.OperationUpdate)
	case d.createPod:
		err = a.createPod(ctx, op, s)
	case d.deletePod:
		err = a.deletePod(ctx, op, actionOf(op))
	}
	if err == nil {
		err = a.annotate(ctx, op, d)
	}
	if err != nil {
		return err
	}
	status := &op.Status
	if d.step != status.Step || d.anew {
		status.Step, status.StepStartTime = d.step, new(metav1.NewTime(a.clock.Now()))
	}
	status.Late, status.Task, status.Workloads, status.Machine = s.outdated && d.step != v1.StepPending, d.task, d.note, d.machine
	status.EtcdSnapshot = cmp.Or(d.snapshot, status.EtcdSnapshot)
	if status.HealthySince = nil; !d.healthySince.IsZero() {
		status.HealthySince = &metav1.MicroTime{Time: d.healthySince}
	}
	if d.step == v1.StepAwaitingWorkloads {
		status.Blockers = nil
	}
	return nil
}

func (a *actor) createPod(ctx context.Context, op *v1.ShturvalNodeOperation, s snapshot) error {
	s.template.First = op.Status.Task.FirstControlPlane
	pod, err := s.template.Pod(actionOf(op), s.node, attempt(op, actionOf(op)))
	if err == nil {
		err = a.deleteFormerPod(ctx, op)
	}
	if err != nil {
		return err
	}
	return nodepod.Create(ctx, a.live, pod, op)
}

// annotate puts on the node what its task has done to the host, and takes away the sign of a retry that has been seen.
func (a *actor) annotate(ctx context.Context, op *v1.ShturvalNodeOperation, d decision) error {
	if d.host == nil && !d.sawRetry {
		return nil
	}
	annotations := map[string]*string{hosttask.RetriedAnnotation: nil}
	if d.host != nil {
		annotations[v1.HostAnnotation] = new(d.host.String())
	}
	return operation.Annotate(ctx, a.live, op, annotations)
}

// mark keeps the node's sign of a failed task in step with a decision.
func (a *actor) mark(ctx context.Context, op *v1.ShturvalNodeOperation, s snapshot, d decision) error {
	switch d.unfinished {
	case s.node.Unfinished:
		return nil
	case "":
		return operation.Annotate(ctx, a.live, op, map[string]*string{v1.UnfinishedAnnotation: nil, v1.OwedAnnotation: nil})
	}
	return operation.Annotate(ctx, a.live, op, map[string]*string{v1.UnfinishedAnnotation: &d.unfinished})
}
