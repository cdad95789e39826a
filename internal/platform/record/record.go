// Package record keeps the installed version, the floor and the progress of the running hop.
// They live in a ConfigMap of their own, so that deleting the ShturvalUpdate changes none of them.
package record

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const maxHistory = 50

// Record is what the cluster remembers of its updates.
type Record struct {
	// Current is the last version that was installed in full.
	Current string `json:"-"`
	// Route holds the pinned hops of the running or the latest update.
	Route []v1.Hop `json:"route,omitempty"`
	// Asked is what spec.version was when the latest hop began. Once a schedule has passed it, it does nothing.
	Asked string `json:"asked,omitempty"`
	// Withdrawn is a spec.version that was cancelled, and is still in the spec.
	Withdrawn string `json:"withdrawn,omitempty"`
	// Scheduled is nil unless the running update is a schedule's.
	Scheduled *Scheduled `json:"scheduled,omitempty"`
	// Cancelled holds the versions above Current whose update a person has ended.
	Cancelled []string `json:"cancelled,omitempty"`
	// Retried is the latest spec.retry that the Helm releases have been given.
	Retried string `json:"retried,omitempty"`
	// Paused is the latest spec.paused, which a ShturvalUpdate that is seeded again keeps.
	Paused bool `json:"paused,omitempty"`
	// Stopped is true while the unfinished hop is paused, or nobody asks for it any more.
	Stopped bool `json:"stopped,omitempty"`
	// Stages, and the fields down to LeftOutChosen, belong to the hop of History[0].
	Stages []v1.Stage     `json:"stages,omitempty"`
	Nodes  *v1.NodeCounts `json:"nodes,omitempty"`
	// Kubernetes is the version that Nodes counts.
	Kubernetes string `json:"kubernetes,omitempty"`
	// CoreDNS is the tag that comes with it.
	CoreDNS string `json:"coreDNS,omitempty"`
	// Prepared is true once the nodes hold the hop's binaries and images.
	Prepared bool `json:"prepared,omitempty"`
	// PreparedUpTo is when the newest of those nodes was created. One that joins later is prepared then.
	PreparedUpTo metav1.Time `json:"preparedUpTo,omitzero"`
	// PreparedLast has those that were created in that very second, as the API server keeps no finer time.
	PreparedLast []types.UID `json:"preparedLast,omitempty"`
	// Replace names the pools whose machines may be replaced now.
	Replace []string `json:"replace,omitempty"`
	// LeftOut names the workers that are down and that a waiver leaves alone. LeftOutChosen is true once they are known.
	LeftOut       []string `json:"leftOut,omitempty"`
	LeftOutChosen bool     `json:"leftOutChosen,omitempty"`
	// MapRevision is that of the version map with which the running hop was last checked.
	MapRevision int64 `json:"mapRevision,omitempty"`
	// Failures are those of the checks, for a hop or for an outdated node.
	Failures report.Memory `json:"failures,omitempty"`
	// NodeRelease outlives its hop.
	NodeRelease *NodeRelease `json:"nodeRelease,omitempty"`
	// Redirects outlives its hop too. It has the registries that hops have had the nodes redirect to the mirror, each with an image
	// that a service pulls under that name, or "". RedirectsFor tells for which hop it was last worked out.
	// It is RedirectsOfInstall before the first, and empty in a record of updater 0.1.0.
	Redirects    map[string]string `json:"redirects,omitempty"`
	RedirectsFor string            `json:"redirectsFor,omitempty"`
	// Snapshots and History are newest first.
	Snapshots []v1.EtcdSnapshot `json:"snapshots,omitempty"`
	History   []v1.HistoryEntry `json:"history,omitempty"`

	stored *corev1.ConfigMap
}

// RedirectsOfInstall is the RedirectsFor of a cluster that has had no hop since this updater was installed.
const RedirectsOfInstall = "install"

// NodeRelease is the latest release with a Kubernetes that the nodes have reached. An outdated node is brought up to it.
type NodeRelease struct {
	v1.Hop
	// Host has the versions of its host changes.
	Host map[string]string `json:"host,omitempty"`
	// AdoptedUpTo is set if no hop has installed it, and is when the newest node of that time was created.
	// The administrator has said that those nodes are on this release, and so that they have its host changes.
	AdoptedUpTo metav1.Time `json:"adoptedUpTo,omitzero"`
}

// Installed reports whether a hop has installed a version, as far as the history goes.
func (r *Record) Installed(version string) bool {
	return slices.ContainsFunc(r.History, func(e v1.HistoryEntry) bool { return e.Version == version && e.Result == v1.HopCompleted })
}

// Hop returns the hop that has begun and not ended.
func (r *Record) Hop() (v1.Hop, bool) {
	if len(r.History) == 0 || r.History[0].Result != v1.HopUnfinished {
		return v1.Hop{}, false
	}
	return r.History[0].Hop, true
}

// Floor is the highest version whose installation has begun.
func (r *Record) Floor() string {
	if hop, ok := r.Hop(); ok {
		return hop.Version
	}
	return r.Current
}

// Target is the end of the pinned route.
func (r *Record) Target() string {
	if len(r.Route) == 0 {
		return ""
	}
	return r.Route[len(r.Route)-1].Version
}

// Stage returns the first stage of the running hop that is not over, or nil.
func (r *Record) Stage() *v1.Stage {
	for i, s := range r.Stages {
		if s.State != v1.StageCompleted && s.State != v1.StageSkipped {
			return &r.Stages[i]
		}
	}
	return nil
}

// UpdatingNodes is true while the unfinished hop wants a node in the given step to be worked on.
// One that is stopped only lets a host finish.
func (r *Record) UpdatingNodes(step v1.Step) bool {
	_, running := r.Hop()
	stage := r.Stage()
	return running && (!r.Stopped || step.ChangesHost()) && r.Prepared && stage != nil && stage.Name == v1.StageKubernetes
}

// NotePrepared takes a node that holds the hop's binaries and images. The caller notes all that are older too.
func (r *Record) NotePrepared(node types.UID, created time.Time) {
	if created.After(r.PreparedUpTo.Time) {
		r.PreparedUpTo, r.PreparedLast = metav1.NewTime(created), nil
	}
	if !r.Covers(node, created) {
		r.PreparedLast = append(r.PreparedLast, node)
	}
}

// Covers reports whether a node has been prepared.
func (r *Record) Covers(node types.UID, created time.Time) bool {
	return created.Before(r.PreparedUpTo.Time) || slices.Contains(r.PreparedLast, node)
}

// Replacing is true while the unfinished hop wants the machines of a pool to be replaced.
func (r *Record) Replacing(pool string) bool {
	return r.UpdatingNodes(v1.StepDraining) && slices.Contains(r.Replace, pool)
}

// Follow pins the hops that are left. Its first hop is the one that runs, or begins now and raises the floor.
func (r *Record) Follow(hops []v1.Hop, now metav1.Time) {
	running, unfinished := r.Hop()
	var done []v1.Hop
	if r.Target() != r.Current {
		done = r.Route[:slices.IndexFunc(r.Route, func(h v1.Hop) bool { return h.Version == r.Current })+1]
	}
	r.Route, r.Stopped = slices.Concat(done, hops), false
	r.uncancel(r.Target())
	if unfinished && running.Digest == hops[0].Digest {
		return
	}
	if unfinished {
		r.History[0].Result, r.History[0].EndTime = v1.HopSuperseded, &now
	}
	entry := v1.HistoryEntry{Hop: hops[0], From: r.Current, Result: v1.HopUnfinished, StartTime: now}
	r.History = slices.Insert(r.History, 0, entry)
	r.History = r.History[:min(len(r.History), maxHistory)]
	r.Stages, r.Nodes, r.Kubernetes, r.Prepared, r.LeftOut, r.LeftOutChosen = nil, nil, "", false, nil, false
	r.PreparedUpTo, r.PreparedLast, r.Replace, r.CoreDNS = metav1.Time{}, nil, nil, ""
	for _, name := range v1.StageNames() {
		r.Stages = append(r.Stages, v1.Stage{Name: name, State: v1.StageNotStarted})
	}
}

// Complete ends the running hop and makes its version the current one.
func (r *Record) Complete(now metav1.Time) {
	r.History[0].Result, r.History[0].EndTime = v1.HopCompleted, &now
	r.Current = r.History[0].Version
}
