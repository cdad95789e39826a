package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/checks/pullcheck"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/repair"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// stage is one kind of a hop's work. Its place in a hop is that of its name in v1.StageNames.
type stage struct {
	// observe reads what only this stage needs, once the hop has its release.
	observe func(*observer, context.Context, *snapshot, *hop) error
	// decide reads no client and no clock. A *report.Problem from either function fails the stage.
	decide func(*planner) (progress, error)
}

var stages = map[v1.StageName]stage{
	v1.StageUpdater:        {withMirror((*observer).readUpdater), (*planner).updateSelf},
	v1.StageRemoveServices: onServices(helm.Work.Removals, removing),
	v1.StageNodeConfig:     onServices(helm.Work.BeforeKubernetes, upgrading),
	v1.StageKubernetes:     {(*observer).readRepairs, (*planner).updateKubernetes},
	v1.StageServices:       onServices(helm.Work.AfterKubernetes, upgrading),
}

// hop is what a snapshot has of the hop that is to go on.
type hop struct {
	v1.Hop
	release *bundle.Release
	// unread says why the hop cannot go on now, and problem why its stage has failed.
	unread, problem error

	// mirror and former are as in helm.Work.
	mirror *bundle.Repository
	former *bundle.Release
	jobs   []job
	// redirects is as in the record, and redirected is how far the nodes are with them.
	redirects  map[string]string
	redirected pullcheck.Progress
	// updaterPods are read while the new updater is awaited.
	updaterPods []corev1.Pod
	repairs     *repair.Ledger
}

func (o *observer) readHop(ctx context.Context, s *snapshot, pinned v1.Hop) (h hop, err error) {
	if s.channelObject == nil {
		if s.channelObject, err = source.Channel(ctx, o.live); err != nil {
			return h, err
		}
	}
	h.Hop = pinned
	if h.release, err = o.releases.Of(ctx, o.live, s.channelObject, pinned); err != nil {
		return h, err
	}
	name := s.record.Stage().Name
	if name != v1.StageUpdater {
		err = helm.CheckUpdater(o.self.Version, h.release)
	}
	if kind, known := stages[name]; known && err == nil {
		err = kind.observe(o, ctx, s, &h)
	} else if err == nil {
		err = &report.Problem{Reason: v1.ReasonUpdaterTooOld, Message: fmt.Sprintf("this updater does not know the stage %s; upgrade the updater's Helm release", name)}
	}
	if report.IsProblem(err) {
		h.problem, err = err, nil
	}
	return h, err
}

// withMirror is for a stage that names or reads things in the mirror.
func withMirror(read func(*observer, context.Context, *source.Source, *snapshot, *hop) error) func(*observer, context.Context, *snapshot, *hop) error {
	return func(o *observer, ctx context.Context, s *snapshot, h *hop) error {
		src, err := source.For(ctx, o.live, s.channelObject)
		if err != nil {
			h.unread = err
			return nil
		}
		defer src.Close()
		h.mirror = src.Repository
		return read(o, ctx, src, s, h)
	}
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

func skipped(message string) progress { return progress{state: v1.StageSkipped, message: message} }

func (p progress) over() bool { return p.state == v1.StageCompleted || p.state == v1.StageSkipped }

// runHop moves the first unfinished stage one step on.
func (p *planner) runHop() (state, error) {
	current, now := p.record.Stage(), metav1.NewTime(p.now)
	if current == nil {
		return p.completeHop(), nil
	} else if p.hop.unread != nil {
		return state{}, p.hop.unread
	}
	current.StartTime = cmp.Or(current.StartTime, &now)
	next, err := progress{}, p.hop.problem
	if err == nil {
		next, err = stages[current.Name].decide(p)
	}
	if problem, ok := errors.AsType[*report.Problem](err); ok {
		next = failed(problem.Reason, problem.Message)
	} else if err != nil {
		return state{}, err
	}
	summary := fmt.Sprintf("%s, stage %s: %s", p.hop.Version, current.Name, next.message)
	if current.State, current.Message = next.state, report.Clip(next.message); next.over() {
		current.CompletionTime = &now
		p.announce(corev1.EventTypeNormal, string(current.Name)+string(next.state), summary)
	} else if next.state == v1.StageFailed {
		return state{v1.PhaseFailed, report.Stalled(next.reason, summary)}, nil
	}
	return updating(summary), nil
}

func (p *planner) completeHop() state {
	p.record.Complete(metav1.NewTime(p.now))
	installed := fmt.Sprintf("Version %s is installed", p.record.Current)
	p.announce(corev1.EventTypeNormal, "HopCompleted", installed)
	p.note()
	if req := p.classify(); req.action != planRoute {
		return req.state
	}
	return updating(installed + "; checking the next hop")
}

// readMap reads each revision once, and none with which the running hop has been checked.
func (o *observer) readMap(ctx context.Context, s *snapshot) (*versionmap.Map, error) {
	polled := s.channel.MapRevision
	if polled <= s.record.MapRevision {
		return nil, nil
	}
	if o.versions == nil || o.versions.Revision != polled {
		stored, err := source.ReadStored(ctx, o.live)
		if err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		o.versions = stored.Map
	}
	return o.versions, nil
}

// withdrawnSinceChecked returns the publisher's reason, for which a running hop stops. The checks then run, as for any hop
// that has stopped, and name the way forward. A hop with nothing left to do is recorded all the same.
func (w desiredState) withdrawnSinceChecked(versions *versionmap.Map) string {
	rec := w.record
	if versions == nil || versions.Revision <= rec.MapRevision || rec.Stage() == nil || w.update.Spec.Waives(v1.CheckWithdrawal, rec.Target()) {
		return ""
	}
	entry, _ := versions.Find(rec.Floor())
	return entry.Withdrawn
}
