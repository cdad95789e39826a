package update

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/background"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

// onServices returns a stage that works on Helm releases, and only while every Ready node has the hop's redirects.
func onServices(steps func(helm.Work) []helm.Step, v verbs) stage {
	observe := func(o *observer, ctx context.Context, src *source.Source, s *snapshot, h *hop) (err error) {
		if h.former, err = o.readFormer(ctx, src, s.record.Current, h.release); err != nil {
			return err
		}
		if err := o.readRedirects(ctx, src, s, h); err != nil {
			return err
		}
		return o.readJobs(ctx, s, h, steps(h.work(s.update)), v)
	}
	return stage{withMirror(observe), func(p *planner) (progress, error) {
		if held, is := p.awaitRedirects(); is {
			return held, nil
		}
		next := p.runJobs(v)
		if p.record.Stage().Name == v1.StageServices && next.state != v1.StageFailed {
			next.message += withoutRedirects(p.hop.redirected)
		}
		return next, nil
	}}
}

func (h hop) work(u *v1.ShturvalUpdate) helm.Work {
	return helm.Work{Release: h.release, Former: h.former, Spec: u.Spec, Mirror: h.mirror}
}

// readFormer returns nil where the hop does not need the installed release, or the mirror no longer has it.
func (o *observer) readFormer(ctx context.Context, src *source.Source, installed string, next *bundle.Release) (*bundle.Release, error) {
	if !helm.NeedsFormer(next) {
		return nil, nil
	}
	if o.former != nil && o.former.Version == installed {
		return o.former, nil
	}
	former, _, err := src.Release(ctx, installed, src.Keys)
	if errors.Is(err, bundle.ErrUnreachable) || ctx.Err() != nil {
		return nil, fmt.Errorf("read release %s: %w", installed, errors.Join(err, ctx.Err()))
	}
	o.former = former
	return former, nil
}

// readJobs gives the hop a job for each step, with what has become of it.
func (o *observer) readJobs(ctx context.Context, s *snapshot, h *hop, steps []helm.Step, v verbs) error {
	h.jobs = jobsFor(h.work(s.update), steps, s.update.Spec.Waives(v1.CheckNodesReady, s.record.Target()))
	for i := range h.jobs {
		j := &h.jobs[i]
		j.key = background.Key{Subject: j.release.String(), Purpose: v.do + " " + h.Digest}
		if j.State = o.work.helm.State(j.key); j.excluded && !j.Running {
			j.State = background.State[helm.Result]{Done: true, Result: helm.Result{Left: "is excluded", Predecessors: j.spared}}
		}
	}
	if !slices.ContainsFunc(h.jobs, func(j job) bool { return j.Err != nil }) {
		return nil
	}
	begun, err := o.helm.Begun(ctx)
	for i, j := range h.jobs {
		h.jobs[i].begun = slices.Contains(begun, j.release)
	}
	return err
}

func jobsFor(work helm.Work, steps []helm.Step, leaveDownNodes bool) (jobs []job) {
	for _, step := range steps {
		j := job{service: step.Service, release: step.Name, excluded: step.Excluded}
		if step.Soak = &work.Spec.Nodes.Soak.Duration; !step.Remove {
			step.LeaveDownNodes, step.Beside, j.dependsOn = leaveDownNodes, beside(work, step, steps), work.DependsOn(step.Service)
			for _, old := range step.Predecessors {
				j.spared = append(j.spared, old.Service+" is not removed, as its successor is excluded")
			}
		}
		if j.step = step; step.Successor == "" {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// beside returns the releases that may be upgraded while a step begins.
func beside(work helm.Work, step helm.Step, steps []helm.Step) (names []helm.Name) {
	for _, other := range steps {
		if !other.Remove && !other.Excluded && other.Name != step.Name && !slices.Contains(work.DependsOn(other.Service), step.Service) {
			names = append(names, other.Name)
		}
	}
	return names
}
