package update

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

// hop is the running hop, as one reconcile sees it.
type hop struct {
	v1.Hop
	update  *v1.ShturvalUpdate
	record  *record.Record
	source  *source.Source
	release *bundle.Release
	// former is as in services.Work.
	former   *bundle.Release
	snapshot *snapshot
}

// progress is how far a stage is.
type progress struct {
	state v1.StageState
	// reason is set for a stage that has failed.
	reason  string
	message string
}

func running(message string) progress { return progress{state: v1.StageRunning, message: message} }

func failed(reason, message string) progress { return progress{v1.StageFailed, reason, message} }

// runHop moves the first unfinished stage one step on.
func (r *reconciler) runHop(ctx context.Context, w desiredState, around *snapshot) (state, error) {
	u, rec := w.update, w.record
	pinned, _ := rec.Hop()
	stage := rec.Stage()
	if stage == nil {
		rec.Complete(metav1.NewTime(r.clock.Now()))
		report.Event(r.events, u, corev1.EventTypeNormal, "HopCompleted", fmt.Sprintf("Version %s is installed", pinned.Version))
		w.note()
		if req := w.classify(); req.action != planRoute {
			return req.state, nil
		}
		return updating(fmt.Sprintf("Version %s is installed; checking the next hop", pinned.Version)), nil
	}
	src, err := around.source()
	if err != nil {
		return state{}, err
	}
	defer src.Close()
	h := hop{Hop: pinned, update: u, record: rec, source: src, snapshot: around}
	if h.release, err = r.releases.Of(ctx, src, pinned); err != nil {
		return state{}, err
	}
	if settings := fmt.Sprint(u.UID, u.Generation, src.Generation); settings != r.settings {
		r.settings = settings
		r.jobs.RetryNow()
	}
	if stage.StartTime == nil {
		stage.StartTime = new(metav1.NewTime(r.clock.Now()))
	}
	counts := rec.Nodes
	p, err := r.runStage(ctx, h, stage)
	if problem, ok := errors.AsType[*report.Problem](err); ok {
		p = failed(problem.Reason, problem.Message)
	} else if err != nil {
		return state{}, err
	}
	if r.rollingOut && r.news.holds(stage, time.Now(), r.nodes.Debounce()) {
		rec.Nodes, p.message = counts, stage.Message
	}
	return r.note(h, stage, p), nil
}

func (r *reconciler) runStage(ctx context.Context, h hop, stage *v1.Stage) (progress, error) {
	if stage.Name == v1.StageUpdater {
		return r.updateSelf(ctx, h, stage.StartTime.Time)
	}
	if err := helm.CheckUpdater(r.self.Version, h.release); err != nil {
		return progress{}, err
	}
	if stage.Name != v1.StageKubernetes {
		var err error
		if h.former, err = r.readFormer(ctx, h); err != nil {
			return progress{}, err
		}
	}
	onReleases := func(steps []helm.Step, v verbs) (progress, error) {
		return r.afterRedirects(ctx, h, stage.Name, func() (progress, error) { return r.runJobs(ctx, h, r.jobsFor(h, steps), v) })
	}
	switch stage.Name {
	case v1.StageRemoveServices:
		return onReleases(h.work().Removals(), removing)
	case v1.StageNodeConfig:
		return onReleases(h.work().BeforeKubernetes(), upgrading)
	case v1.StageKubernetes:
		return r.updateKubernetes(ctx, h)
	case v1.StageServices:
		return onReleases(h.work().AfterKubernetes(), upgrading)
	default:
		return progress{}, &report.Problem{Reason: v1.ReasonUpdaterTooOld, Message: fmt.Sprintf(
			"this updater does not know the stage %s; upgrade the updater's Helm release", stage.Name)}
	}
}

// note writes a stage's progress into the record.
func (r *reconciler) note(h hop, stage *v1.Stage, p progress) state {
	summary := fmt.Sprintf("%s, stage %s: %s", h.Version, stage.Name, p.message)
	if p.state == v1.StageCompleted || p.state == v1.StageSkipped {
		stage.CompletionTime = new(metav1.NewTime(r.clock.Now()))
		report.Event(r.events, h.update, corev1.EventTypeNormal, string(stage.Name)+string(p.state), summary)
	}
	stage.State, stage.Message = p.state, report.Clip(p.message)
	if p.state == v1.StageFailed {
		return state{v1.PhaseFailed, report.Stalled(p.reason, summary)}
	}
	return updating(summary)
}
