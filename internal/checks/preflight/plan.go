// Package preflight tells what an update would do, and finds what would keep it from finishing. It changes nothing,
// but for the short pods that try a pull.
// "stm update plan" runs it with the user's permissions, and the updater before each hop.
package preflight

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/checks/pullcheck"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
)

// Input is a route, and the cluster that is to take it.
type Input struct {
	Route
	Update  *v1.ShturvalUpdate
	Channel v1.ShturvalUpdateChannelSpec
	Updater Updater
	// Failures are those of earlier runs.
	Failures report.Memory

	Config    *rest.Config
	Client    client.Client
	Clientset kubernetes.Interface
	Helm      helm.Client
	// Pulls tries the nodes' pulls. It is nil where no pod may be created.
	Pulls pullcheck.Func
}

// Updater is the updater that runs now. It is zero where that cannot be seen.
type Updater struct{ Version, Image, HelmRelease string }

// UpdaterOf reads what the chart tells the updater about itself.
func UpdaterOf(d *appsv1.Deployment) Updater {
	variables := map[string]string{}
	for _, container := range d.Spec.Template.Spec.Containers {
		for _, v := range container.Env {
			variables[v.Name] = v.Value
		}
	}
	return Updater{Version: variables["UPDATER_VERSION"], Image: variables["UPDATER_IMAGE"], HelmRelease: variables["UPDATER_HELM_RELEASE"]}
}

// Plan is the result. Its JSON is the output of "stm update plan".
type Plan struct {
	Installed Version `json:"installed"`
	Target    Version `json:"target"`
	Route     []Hop   `json:"route"`
	Pools     []Pool  `json:"pools,omitempty"`
	// NextWindow is left to the caller.
	NextWindow *NextWindow `json:"nextWindow,omitempty"`
	Checks     []v1.Check  `json:"checks"`
	// Blocked is true if a check has failed.
	Blocked bool `json:"blocked"`
	// Paused is true while spec.paused keeps every update from starting.
	Paused bool `json:"paused"`
	// Failures are for the next run.
	Failures report.Memory `json:"-"`

	unread []v1.CheckName
}

// Version is a platform version.
type Version struct {
	Version string `json:"version"`
	// SupportedUntil is a date such as 2027-06-30, if the map has one.
	SupportedUntil string `json:"supportedUntil,omitempty"`
}

// Hop is what one release changes.
type Hop struct {
	Version string `json:"version"`
	// Digest is empty where the release cannot be read. Its notes and services are then unknown.
	Digest string `json:"digest,omitempty"`
	Notes  string `json:"notes,omitempty"`
	// Kubernetes is nil where no node changes.
	Kubernetes *KubernetesChange `json:"kubernetes,omitempty"`
	Services   []helm.Change     `json:"services"`
}

// KubernetesChange lists the nodes in their order: every control plane, and then each kubelet.
type KubernetesChange struct {
	From          string   `json:"from,omitempty"`
	To            string   `json:"to"`
	ControlPlanes []string `json:"controlPlanes"`
	Kubelets      []string `json:"kubelets"`
	// Host sums up what else is done to those nodes, such as "runc 1.3.0, a script, a reboot".
	Host string `json:"host,omitempty"`
}

// snapshot is one run of the checks. Once they run, only the results at its end change.
type snapshot struct {
	Input
	// legs has the rollouts that change a node, by platform version.
	legs     map[string]kubeadm.Leg
	platform []string
	// view is nil if the pools cannot be read. rolling has those whose machines are replaced.
	view    *budget.View
	rolling cycle.Pools
	// only names an outdated node, which is then the one that is worked on.
	only string

	// checkDrains writes pools, and forecast writes changes, by platform version. Read them only when those have ended.
	pools   []Pool
	changes map[string][]helm.Change
}

// Run makes the plan.
func Run(ctx context.Context, in Input) *Plan {
	p := &Plan{Installed: in.version(in.From.Installed), Target: in.version(in.Target), Route: []Hop{}, Paused: in.Update.Spec.Paused, Failures: in.Failures}
	found := slices.Clone(in.found)
	if len(in.Stops) == 0 {
		if len(found) == 0 {
			p.judge(nil, all, in.Update.Spec)
			return p
		}
		for _, check := range all[1:] {
			found.Unknown(check, "The route to "+in.Target, "it is not known")
		}
		p.judge(found, nil, v1.ShturvalUpdateSpec{})
		return p
	}
	s := &snapshot{Input: in}
	found = append(found, s.observe(ctx)...)
	found = append(found, report.Together(ctx, s.checkReleases, s.checkPlatforms, s.checkNodes, s.checkNodePods, s.checkHosts, s.checkMachines, s.checkClients,
		s.forecast, s.checkDrains)...)
	found = slices.Concat(found, s.checkWithdrawal(), s.checkAdopted(ctx))
	found = append(found, s.checkPulls(ctx, in.Failures.Recall(found))...)
	p.Pools = s.pools
	for _, stop := range in.Stops {
		p.Route = append(p.Route, s.describe(stop))
	}
	var skipped []v1.CheckName
	if len(s.legs) == 0 {
		skipped = ofNodes
	}
	p.conclude(in, found, skipped, "")
	return p
}

func (r Route) version(version string) Version {
	v := Version{Version: version}
	if r.versions != nil {
		entry, _ := r.versions.Find(version)
		v.SupportedUntil = entry.SupportedUntil
	}
	return v
}

func (s *snapshot) describe(stop Stop) Hop {
	hop := Hop{Version: stop.Version, Digest: stop.Digest, Services: append([]helm.Change{}, s.changes[stop.Version]...)}
	if stop.Release != nil {
		hop.Notes = stop.Release.Notes
	}
	if leg, changes := s.legs[stop.Version]; changes {
		hop.Kubernetes = &KubernetesChange{From: leg.Oldest(), To: leg.Kubernetes.Version}
		hop.Kubernetes.ControlPlanes, hop.Kubernetes.Kubelets = leg.Order()
		if host := leg.Kubernetes.Host; host != nil {
			hop.Kubernetes.Host = host.String()
			if slices.ContainsFunc(leg.Nodes, func(n kubeadm.Node) bool { return n.Replaced }) {
				hop.Kubernetes.Host += "; not on nodes whose machines are replaced"
			}
		}
	}
	return hop
}

// NextWindow is the next time in which a schedule may start an update.
type NextWindow struct {
	Schedule string `json:"schedule"`
	TimeZone string `json:"timeZone"`
	v1.Chance
	// WouldInstall is the schedule's own choice, which need not be the plan's target.
	WouldInstall string `json:"wouldInstall,omitempty"`
}

// NextWindowOf prefers the schedules that would install the target. It goes by their status, as their zone may be the updater's.
func NextWindowOf(schedules []v1.ShturvalUpdateSchedule, target string) (best *NextWindow) {
	for _, s := range schedules {
		if s.Status.NextChance == nil {
			continue
		}
		if w := (&NextWindow{s.Name, s.Status.TimeZone, *s.Status.NextChance, s.Status.WouldInstall}); best == nil || w.before(best, target) {
			best = w
		}
	}
	return best
}

func (w *NextWindow) before(other *NextWindow, target string) bool {
	if (w.WouldInstall == target) != (other.WouldInstall == target) {
		return w.WouldInstall == target
	}
	return other.Start != nil && (w.Start == nil || w.Start.Before(other.Start))
}
