package update

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/background"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/nodes/repair"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// idle is a cluster on 2.14.0 with a control plane and two workers, of which nothing is asked.
func idle() snapshot {
	pod := kubeadm.StaticPod{Version: oldKubernetes, Ready: true}
	nodes := []kubeadm.Node{
		{Name: "cp", ControlPlane: true, Pods: map[string]kubeadm.StaticPod{"kube-apiserver": pod, "kube-controller-manager": pod, "kube-scheduler": pod}},
		{Name: "a"}, {Name: "b"},
	}
	for i := range nodes {
		n := &nodes[i]
		n.UID, n.Ready, n.Kubelet, n.Platform, n.Created = types.UID(n.Name), true, oldKubernetes, "linux/amd64", noon.Add(-time.Hour)
	}
	hour := &metav1.Duration{Duration: time.Hour}
	u := &v1.ShturvalUpdate{ObjectMeta: metav1.ObjectMeta{UID: "first", Generation: 1}}
	u.Spec.HelmTimeout, u.Spec.Nodes = hour, v1.NodeSettings{Timeout: hour, Soak: hour}
	return snapshot{
		desiredState:  desiredState{update: u, record: &record.Record{Current: "2.14.0"}, now: noon},
		channelObject: &v1.ShturvalUpdateChannel{}, view: &budget.View{Nodes: nodes}, config: kubeadm.Config{KubernetesVersion: "v1.33.4"},
	}
}

var nextHop = v1.Hop{Version: "2.15.0", Digest: "sha256:b"}

type change = func(*snapshot)

func asked(s *snapshot)  { s.update.Spec.Version = "2.15.0" }
func paused(s *snapshot) { s.update.Spec.Paused = true }

// checked gives the snapshot the result of the checks that it would ask for now. They have passed, unless edit says otherwise.
func checked(edit func(*checkResult)) change {
	return func(s *snapshot) {
		result := checkResult{question: (&planner{snapshot: *s}).question([]string{s.update.Spec.Version, ""}), summary: &v1.Preflight{}, hops: []v1.Hop{nextHop}}
		edit(&result)
		s.checks = background.State[checkResult]{Done: true, Result: result}
	}
}

var (
	passed  = checked(func(*checkResult) {})
	failing = checked(func(r *checkResult) { r.blocker = &report.Problem{Reason: v1.ReasonNodeNotReady} })
)

// in puts the cluster into a stage of the hop to 2.15.0, or past its last for "".
func in(name v1.StageName) change {
	return func(s *snapshot) {
		asked(s)
		s.begin(v1.Target{Version: "2.15.0"}, []v1.Hop{nextHop})
		for stage := s.record.Stage(); stage != nil && stage.Name != name; stage = s.record.Stage() {
			stage.State = v1.StageCompleted
		}
		k := &bundle.Kubernetes{Version: newKubernetes.String(), Programs: map[string]bundle.Artifact{"linux/amd64": {}}}
		s.hop = hop{Hop: nextHop, release: &bundle.Release{Kubernetes: k}, repairs: &repair.Ledger{}}
	}
}

func rollingOut(s *snapshot) {
	in(v1.StageKubernetes)(s)
	s.record.Prepared, s.record.PreparedUpTo, s.record.Stage().State = true, metav1.NewTime(noon), v1.StageRunning
}

func updated(names ...string) change {
	return func(s *snapshot) {
		s.config.KubernetesVersion = "v1.34.3"
		for i, n := range s.view.Nodes {
			if slices.Contains(names, n.Name) {
				s.view.Nodes[i].Kubelet = newKubernetes
				for component := range n.Pods {
					n.Pods[component] = kubeadm.StaticPod{Version: newKubernetes, Ready: true}
				}
			}
		}
	}
}

func working(node string, step v1.Step) change {
	return func(s *snapshot) {
		s.view.Operations = operationOn(node, step, report.Working(string(step), "at work"))
	}
}

func withJobs(states ...jobState) change { return func(s *snapshot) { s.hop.jobs = jobsIn(states...) } }

func rolling(s *snapshot) {
	s.view.Pools = []v1.ShturvalNodePool{{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: v1.ShturvalNodePoolSpec{
		Strategy: v1.StrategyRollingUpdate, NodeSelector: metav1.LabelSelector{MatchLabels: map[string]string{"pool": "web"}},
	}}}
	s.view.Nodes[1].Labels, s.view.Nodes[2].Labels = map[string]string{"pool": "web"}, map[string]string{"pool": "web"}
}

func tainted(s *snapshot) {
	for i := range s.view.Nodes {
		s.view.Nodes[i].Taints = []corev1.Taint{{Key: "update.shturval.dev/outdated"}}
	}
}

// String gives the state, the record's floor, and what is done.
func (d decision) String() string {
	parts := []string{strings.TrimSpace(fmt.Sprint(cmp.Or(d.state.phase, "Unchanged"), " ", d.state.Reason))}
	add := func(is bool, what ...string) {
		if is {
			parts = append(parts, strings.Join(what, " "))
		}
	}
	if d.record != nil {
		add(d.record.Floor() != "2.14.0", "floor", d.record.Floor())
		add(d.record.Stopped, "stopped")
		add(len(d.record.Replace) > 0, "cycle", strings.Join(d.record.Replace, " "))
	}
	add(d.err != nil, "error")
	add(d.retry, "retry")
	add(d.runChecks != nil, "check")
	add(len(d.createPods) > 0, "prepare", strconv.Itoa(len(d.createPods)))
	add(len(d.deletePods) > 0, "delete pods")
	add(len(d.outdated) > 0, "taint", strings.Join(slices.Sorted(maps.Keys(d.outdated)), " "))
	for _, op := range d.start {
		add(true, "start", op.Name)
	}
	for _, op := range d.end {
		add(true, "end", op.Name)
	}
	for _, j := range d.runHelm {
		add(true, "helm", j.service)
	}
	for _, e := range d.events {
		add(true, e.reason)
	}
	add(d.onWorkers, "from the cache")
	return strings.Join(parts, ", ")
}

func TestDecide(t *testing.T) {
	const onItsWay = "Updating Progressing, floor 2.15.0"
	away, problem := errors.New("connection refused"), &report.Problem{Reason: v1.ReasonNodePodRefused}
	retry := func(s *snapshot) { s.update.Spec.Retry = "once" }
	leftover := func(s *snapshot) { s.preparePods = make([]corev1.Pod, 1) }
	for name, tt := range map[string]struct {
		changes []change
		want    string
	}{
		"nothing is asked":          {nil, "Idle UpToDate"},
		"the cluster is not read":   {[]change{asked, func(s *snapshot) { s.unread = away }}, "Unchanged, error"},
		"a retry comes first":       {[]change{rollingOut, retry}, "Unchanged, floor 2.15.0, retry"},
		"and is then put on record": {[]change{retry, func(s *snapshot) { s.retried = "once" }}, "Idle UpToDate"},

		"a request is checked":            {[]change{asked}, "Unchanged, check"},
		"once at a time":                  {[]change{asked, func(s *snapshot) { s.checks.Running = true }}, "Unchanged"},
		"a pause needs no result":         {[]change{asked, paused, func(s *snapshot) { s.checks.Running = true }}, "UpdatePaused Paused"},
		"a hop begins only on record":     {[]change{asked, passed}, onItsWay + ", HopStarted"},
		"a check fails":                   {[]change{asked, failing}, "Blocked NodeNotReady"},
		"the pulls are being tried":       {[]change{asked, checked(func(r *checkResult) { r.proving = "trying" })}, "Updating Checking"},
		"a result for another spec":       {[]change{asked, passed, func(s *snapshot) { s.update.Generation++ }}, "Unchanged, check"},
		"a result for another object":     {[]change{asked, passed, func(s *snapshot) { s.update.UID = "second" }}, "Unchanged, check"},
		"a result that has waited":        {[]change{asked, passed, func(s *snapshot) { s.checksAge = freshFor }}, "Unchanged, check"},
		"a result that a pause overtakes": {[]change{asked, passed, paused}, "UpdatePaused Paused"},
		"a new hop waits for a halt": {
			[]change{rollingOut, working("a", v1.StepDraining), func(s *snapshot) { s.update.Spec.Version = "2.15.1" }, checked(func(r *checkResult) { r.summary = nil })},
			"Updating Waiting, floor 2.15.0, stopped, end a",
		},
		"a hop that goes on needs none": {
			[]change{rollingOut, working("a", v1.StepDraining), func(s *snapshot) { s.update.Spec.Version = "2.15.1" }, checked(func(r *checkResult) { r.resumed = true })},
			onItsWay,
		},

		"a release without an updater": {[]change{in(v1.StageUpdater)}, onItsWay + ", UpdaterSkipped"},
		"the updater's chart":          {[]change{in(v1.StageUpdater), withJobs(fresh)}, onItsWay + ", helm a"},
		"the old updater never goes on": {
			[]change{in(v1.StageUpdater), withJobs(jobState{Done: true, Result: helm.Result{Changed: true, Values: map[string]any{helm.StampValue: "new"}}})}, onItsWay,
		},
		"the mirror is away":     {[]change{in(v1.StageServices), func(s *snapshot) { s.hop.unread = away }}, "Unchanged, floor 2.15.0, error"},
		"a stage cannot be done": {[]change{in(v1.StageServices), func(s *snapshot) { s.hop.problem = problem }}, "Failed NodePodRefused, floor 2.15.0"},
		"services":               {[]change{in(v1.StageServices), withJobs(fresh, changed, fresh), leftover}, onItsWay + ", delete pods, helm a, helm c"},
		"wait for the redirects": {[]change{in(v1.StageServices), withJobs(fresh), func(s *snapshot) { s.hop.redirected.Waiting = 1 }}, onItsWay},
		"the last stage is over": {[]change{in("")}, "Idle UpToDate, floor 2.15.0, HopCompleted"},

		"nodes are prepared first":  {[]change{in(v1.StageKubernetes)}, onItsWay + ", prepare 3"},
		"which the cluster refuses": {[]change{in(v1.StageKubernetes), func(s *snapshot) { s.podRefusal = problem }}, "Failed NodePodRefused, floor 2.15.0, prepare 3"},
		"a control plane goes live": {[]change{rollingOut, leftover}, onItsWay + ", delete pods, start cp"},
		"and so does its soak":      {[]change{rollingOut, updated("cp"), working("cp", v1.StepVerifyingKubelet)}, onItsWay + ", taint a b"},
		"workers":                   {[]change{rollingOut, updated("cp")}, onItsWay + ", taint a b, start a, from the cache"},
		"the end is seen live":      {[]change{rollingOut, updated("cp", "a", "b")}, onItsWay + ", KubernetesCompleted"},
		"a cycle waits for taints":  {[]change{rollingOut, updated("cp"), rolling}, onItsWay + ", taint a b, from the cache"},
		"and begins live":           {[]change{rollingOut, updated("cp"), rolling, tainted}, onItsWay + ", cycle web, taint a b"},
		"a pause calls a drain off": {[]change{rollingOut, working("a", v1.StepDraining), paused}, "UpdatePaused Paused, floor 2.15.0, stopped, end a"},
		"and lets a host finish":    {[]change{rollingOut, working("a", v1.StepUpdatingKubelet), paused}, "UpdatePaused Paused, floor 2.15.0, stopped"},
		"a withdrawal stops the hop": {
			[]change{rollingOut, func(s *snapshot) {
				s.versions = &versionmap.Map{Revision: 7, Releases: []versionmap.Release{{Version: "2.15.0", Withdrawn: "loses data"}}}
			}},
			"Updating Checking, floor 2.15.0, stopped",
		},
	} {
		s := idle()
		for _, change := range tt.changes {
			change(&s)
		}
		if got := decide(s).String(); got != tt.want {
			t.Errorf("%s:\n got: %s\nwant: %s", name, got, tt.want)
		}
	}
}

func TestEveryStageIsInTheTable(t *testing.T) {
	if got := slices.Sorted(maps.Keys(stages)); !slices.Equal(got, slices.Sorted(slices.Values(v1.StageNames()))) {
		t.Errorf("the table has %v, and a hop %v", got, v1.StageNames())
	}
}

func TestAPollDuringTheChecksHasThemRunAgain(t *testing.T) {
	for polled, want := range map[string]time.Duration{"": blockedPoll, "2": atOnce} {
		s := idle()
		asked(&s)
		failing(&s)
		if s.channelObject.ResourceVersion = polled; decide(s).recheck != want {
			t.Errorf("with the channel at %q, the next run is not in %s", polled, want)
		}
	}
}

func TestARolloutsNewsIsSpacedOutButNeverKeepsAFailureOnShow(t *testing.T) {
	for _, tt := range []struct {
		justReported bool
		recorded     v1.StageState
		want         string
	}{
		{false, v1.StageRunning, "Node a is next"}, {true, v1.StageRunning, "earlier"}, {true, v1.StageFailed, "Node a is next"},
	} {
		s := idle()
		rollingOut(&s)
		updated("cp")(&s)
		s.justReported, s.record.Stage().State, s.record.Stage().Message = tt.justReported, tt.recorded, "earlier"
		if got := decide(s).record.Stage().Message; got != tt.want {
			t.Errorf("%+v: the stage says %q", tt, got)
		}
	}
}

func TestAnOutdatedNodeBeginsOnlyOnItsVerdict(t *testing.T) {
	night := newNight()
	inWindow := func() snapshot {
		s := idle()
		updated("cp", "b")(&s)
		s.now, s.schedules, s.record.NodeRelease = night.now, schedule.Read(night.objects), &record.NodeRelease{Hop: v1.Hop{Version: "2.14.0", Kubernetes: "1.34.3"}}
		return s
	}
	request := decide(inWindow()).runChecks
	if request == nil || len(request.nodes) != 1 {
		t.Fatalf("the checks get %+v", request)
	}
	for want, tt := range map[string]struct {
		blocker *report.Problem
		late    time.Duration
	}{
		"[a] 0": {}, "[] 1": {blocker: &report.Problem{Message: "it is full"}}, "[] 0": {late: 4 * time.Hour},
	} {
		s := inWindow()
		s.now, s.checks = s.now.Add(tt.late), background.State[checkResult]{Done: true, Result: checkResult{question: request.question, verdicts: []verdict{{request.nodes[0], tt.blocker}}}}
		d, started := decide(s), []string{}
		for _, op := range d.start {
			if operation.Checks(&op).IsReady() {
				started = append(started, op.Name)
			}
		}
		if got := fmt.Sprint(started, " ", len(d.results.refused)); got != want || d.runChecks != nil {
			t.Errorf("%+v: started and refused are %s, want %s", tt, got, want)
		}
	}
}

func TestOnlyASpecThatHasBeenReadHurriesHelm(t *testing.T) {
	var earlier results
	for i, want := range []bool{true, false, true, false} {
		s := idle()
		in(v1.StageServices)(&s)
		s.results, s.update.Generation = earlier, int64(i/2)
		d := decide(s)
		if earlier = d.results; d.hurryHelm != want {
			t.Errorf("reconcile %d, of generation %d, hurries Helm: %t", i, i/2, d.hurryHelm)
		}
	}
}
