package telemetry

import (
	"context"
	"errors"
	"slices"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
)

// SetupJournal has the manager log transitions while it leads.
func SetupJournal(ctx context.Context, m *manager.Manager) error {
	return errors.Join(
		follow(ctx, m, &v1.ShturvalUpdate{}, logUpdate),
		follow(ctx, m, &v1.ShturvalUpdateChannel{}, logChannel),
		follow(ctx, m, &v1.ShturvalNodeOperation{}, logOperation),
	)
}

// follow watches from before the election, or the leader's first writes would come ahead of the watch.
func follow[T client.Object](ctx context.Context, m *manager.Manager, kind T, log func(log logr.Logger, before, after T)) error {
	informer, err := m.GetCache().GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
		select {
		case <-m.Elected():
			log(m.GetLogger(), before.(T), after.(T))
		default:
		}
	}})
	return err
}

func logUpdate(log logr.Logger, old, u *v1.ShturvalUpdate) {
	before, after := old.Status, u.Status
	// An object that is created anew gets the whole history at once, and none of that is news.
	if before.CurrentVersion != "" {
		logHops(log, before, after)
	}
	if was, is := report.Of(before.Conditions), report.Of(after.Conditions); before.Phase != after.Phase || was.Reason != is.Reason {
		log.Info("Phase", "phase", after.Phase, "version", after.CurrentVersion, "reason", is.Reason, "message", is.Message)
	}
}

func logHops(log logr.Logger, before, after v1.ShturvalUpdateStatus) {
	for _, hop := range slices.Backward(after.History) {
		if !slices.ContainsFunc(before.History, func(h v1.HistoryEntry) bool { return h.Hop == hop.Hop && h.Result == hop.Result }) {
			log.Info("Hop", "from", hop.From, "version", hop.Version, "digest", hop.Digest, "result", hop.Result)
		}
	}
	for _, stage := range after.Stages {
		known := before.Floor == after.Floor && slices.ContainsFunc(before.Stages, func(s v1.Stage) bool { return s.Name == stage.Name && s.State == stage.State })
		if !known && stage.State != v1.StageNotStarted {
			log.Info("Stage", "version", after.Floor, "stage", stage.Name, "state", stage.State, "message", stage.Message)
		}
	}
}

func logChannel(log logr.Logger, before, after *v1.ShturvalUpdateChannel) {
	if was, is := report.Of(before.Status.Conditions), report.Of(after.Status.Conditions); was.Reason != is.Reason || before.Status.MapRevision != after.Status.MapRevision {
		log.Info("Channel", "revision", after.Status.MapRevision, "reason", is.Reason, "message", is.Message)
	}
}

func logOperation(log logr.Logger, before, after *v1.ShturvalNodeOperation) {
	was, is := report.Of(before.Status.Conditions), report.Of(after.Status.Conditions)
	if before.Status.Step != after.Status.Step || was.IsStalled() != is.IsStalled() {
		log.Info("Node step", "node", after.Name, "operation", after.Spec.Reason, "step", after.Status.Step, "reason", is.Reason, "message", is.Message)
	}
}
