package workload

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

var (
	noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

	deployment  = operands.Ref{GroupKind: operands.Deployment, Namespace: "shop", Name: "x"}
	statefulSet = operands.Ref{GroupKind: operands.StatefulSet, Namespace: "shop", Name: "x"}
	daemonSet   = operands.Ref{GroupKind: operands.DaemonSet, Namespace: "shop", Name: "x"}
	database    = operands.Ref{GroupKind: schema.GroupKind{Group: "postgresql.cnpg.io", Kind: "Cluster"}, Namespace: "shop", Name: "x"}
)

// stateAt reads a workload such as "replicas=3 x-0@a x-1@b:crashing x-2@". A pod without a word is Ready since long.
func stateAt(now time.Time, text string) (s State) {
	for _, word := range strings.Fields(text) {
		var n int
		if _, err := fmt.Sscanf(word, "replicas=%d", &n); err == nil {
			s.Replicas = &n
			continue
		}
		name, rest, isPod := strings.Cut(word, "@")
		if !isPod {
			s.Gone, s.OptedOut = s.Gone || word == "gone", s.OptedOut || word == "opted-out"
			_, _ = fmt.Sscanf(word, "generation=%d", &s.Generation)
			_, _ = fmt.Sscanf(word, "first=%d", &s.FirstOrdinal)
			if word == "minReady" {
				s.MinReady = 5 * time.Minute
			}
			continue
		}
		node, how, _ := strings.Cut(rest, ":")
		m := Pod{Name: name, Node: node, Created: noon, Cause: how, Leaving: how == "leaving", Failing: how == "crashing", Flapping: how == "flapping"}
		switch age, err := time.ParseDuration(how); {
		case node == "":
			m.Cause = "no room"
		case how == "", how == "isolated":
			m.Ready, m.ReadySince, m.Isolated = true, noon.Add(-time.Hour), how != ""
		case err == nil:
			m.Ready, m.ReadySince = true, now.Add(-age)
		case how == "new":
			m.Created = now
		}
		s.Pods = append(s.Pods, m)
	}
	return s
}

func snapshotAt(node string, ref operands.Ref, text string, now time.Time, peers ...Peer) Snapshot {
	return Snapshot{Node: node, Now: now, Soak: time.Minute, Timeout: 30 * time.Minute, States: map[operands.Ref]State{ref: stateAt(now, text)}, Peers: peers}
}

// after is a snapshot some time into node a's wait.
func after(waited time.Duration, ref operands.Ref, text string, peers ...Peer) Snapshot {
	l := snapshotAt("a", ref, text, noon.Add(10*time.Minute+waited), peers...)
	l.Waited = waited
	return l
}

func check(t *testing.T, left *v1.WorkloadNote, want string) {
	t.Helper()
	if got := Explain(left); (got == "") != (want == "") || !strings.Contains(got, want) {
		t.Errorf("the node waits for %q, want %q", got, want)
	}
}

const (
	soon, later = 30 * time.Second, 3 * time.Minute

	web      = "replicas=3 p@a q@b r@c"
	ordinals = "replicas=3 x-0@a x-1@b x-2@c"
	custom   = "generation=1 x-0@a x-1@b x-2@c"
)

func TestWhenAWorkloadIsBack(t *testing.T) {
	for _, tt := range []struct {
		name        string
		ref         operands.Ref
		before, now string
		waited      time.Duration
		waitsFor    string
	}{
		{"moved", deployment, web, "replicas=3 s@b:5m q@b r@c", 0, ""},
		{"untouched, as without a drain", deployment, web, web, 0, ""},
		{"not Ready in place", deployment, web, "replicas=3 p@a:starting q@b r@c", later, "pod p on node a: starting"},
		{"a replacement crashes", deployment, web, "replicas=3 s@b:crashing q@b r@c", later, "Deployment shop/x: 2 of 3 pods are back; pod s on node b: crashing"},
		{"a replacement has no room", deployment, web, "replicas=3 s@ q@b r@c", later, "pod s: no room"},
		{"no replacement", deployment, web, "replicas=3 p@a:leaving q@b r@c", later, "kubectl -n shop describe deployment x"},
		{"Ready for a moment", deployment, web, "replicas=3 s@a:2s q@b r@c", soon, "must stay Ready for 10s"},
		{"minReadySeconds", deployment, web, "replicas=3 minReady s@a:3m q@b r@c", later, "must stay Ready for 5m"},
		{"a node's clock is ahead", deployment, web, "replicas=3 s@a:-1h q@b r@c", 0, ""},
		{"a member elsewhere has failed", deployment, web, "replicas=3 s@a:1m q@b:crashing r@c", later, "pod q on node b"},
		{"the failing pod is named", deployment, web, "replicas=3 s@a:starting q@b:crashing r@c", later, "pod q on node b"},

		{"crashing all along", deployment, "replicas=2 p@a:crashing q@b:crashing", "replicas=2 s@b:crashing q@b:crashing", 0, ""},
		{"one was crashing", deployment, "replicas=3 p@a q@b r@c:crashing", "replicas=3 s@b:1m q@b r@c:crashing", 0, ""},
		{"the crashing one has moved too", deployment, "replicas=3 p@a q@b r@a:crashing", "replicas=3 s@b:1m q@b t@c:crashing", 0, ""},
		{"one that has healed stands in for no other", deployment, "replicas=3 p@a q@b r@c:starting", "replicas=3 s@b:crashing q@b r@c:1m", later, "2 of 3"},
		{"a stuck rollout's surge excuses nothing", deployment, "replicas=2 p@a q@b r@c:crashing", "replicas=2 s@a:starting q@b r@c:crashing", later, "1 of 2"},
		{"nor does a drain's count twice", deployment, "replicas=3 p@a q@b:isolated s@c r@a:crashing", "replicas=3 t@b:1m s@c u@c:crashing", 0, ""},
		{"flapping, at first", deployment, web, "replicas=3 s@a:1m q@b:flapping r@c:2s", soon, "1 of 3"},
		{"flapping", deployment, web, "replicas=3 s@a:1m q@b:flapping r@c:2s", later, ""},

		{"scaled down", deployment, web, "replicas=1 q@b", 0, ""},
		{"scaled up", deployment, web, "replicas=5 s@b:1m q@b r@c t@ u@", 0, ""},
		{"scaled to zero", deployment, web, "replicas=0 q@b:leaving", 0, ""},
		{"rolled", deployment, web, "replicas=3 s@a:1m t@b:1m u@c:1m r@c:leaving", 0, ""},
		{"deleted", deployment, web, "gone", 0, ""},
		{"opted out before", deployment, web + " opted-out", "replicas=3", 0, ""},
		{"opted out meanwhile", deployment, web, "replicas=3 opted-out", 0, ""},

		{"a member is back", statefulSet, ordinals, "replicas=3 x-0@a:1m x-1@b x-2@c", soon, ""},
		{"a member catches up", statefulSet, ordinals, "replicas=3 x-0@a:starting x-1@b x-2@c", later, "StatefulSet shop/x: pod x-0 on node a: starting"},
		{"a new member stands in for no other", statefulSet, ordinals, "replicas=4 x-0@ x-1@b x-2@c x-3@d:1m", later, "pod x-0: no room"},
		{"one without room has taken its place", statefulSet, "replicas=3 x-0@a x-1@b x-2@", "replicas=3 x-0@ x-1@b x-2@a:1m", soon, ""},
		{"and has yet to start", statefulSet, "replicas=3 x-0@a x-1@b x-2@", "replicas=3 x-0@ x-1@b x-2@a:starting", soon, "pod x-0: no room"},
		{"room elsewhere is no such place", statefulSet, "replicas=3 x-0@a x-1@b x-2@", "replicas=3 x-0@ x-1@b x-2@c:1m", later, "pod x-0: no room"},
		{"the same for a Deployment", deployment, "replicas=3 p@a q@b r@", "replicas=3 s@ q@b r@a:1m", soon, ""},
		{"a member is not there", statefulSet, ordinals, "replicas=4 x-1@b x-2@c x-3@d:1m", later, "pod x-0 has not been created again"},
		{"our member is scaled away", statefulSet, "replicas=3 x-0@c x-1@b x-2@a", "replicas=2 x-0@c x-1@b x-2@", 0, ""},
		{"scaled down beside a broken one", statefulSet, "replicas=3 x-0@c:crashing x-1@b x-2@a", "replicas=2 x-0@c:crashing x-1@b", 0, ""},
		{"ordinals from 5", statefulSet, "replicas=1 first=5 x-5@a", "replicas=1 first=5", 0, "pod x-5"},

		{"an operator's pod is back", database, custom, "generation=1 x-0@a:1m x-1@b x-2@c", soon, ""},
		{"under another name", database, custom, "generation=1 x-3@d:1m x-1@b x-2@c", soon, ""},
		{"an operator does nothing", database, custom, "generation=1 x-1@b x-2@c", later, "describe cluster.postgresql.cnpg.io x"},
		{"its resource has changed, at first", database, custom, "generation=2 x-1@b x-2@c", soon, "2 of 3"},
		{"its resource has changed", database, custom, "generation=2 x-1@b x-2@c", later, ""},
		{"its resource cannot be read", database, "x-0@a x-1@b", "x-1@b", later, ""},
		{"a pod that exists is always waited for", database, "x-0@a x-1@b", "x-2@a:starting x-1@b", later, "pod x-2"},

		{"an agent has stayed Ready", daemonSet, "p@a", "p@a", 0, ""},
		{"an agent soaks", daemonSet, "p@a", "q@a:59s", later, "pod q on node a must stay Ready for 1m"},
		{"an agent has soaked", daemonSet, "p@a", "q@a:1m", soon, ""},
		{"an agent crashes", daemonSet, "p@a", "q@a:crashing", later, "DaemonSet shop/x: pod q on node a: crashing"},
		{"an agent is missing", daemonSet, "p@a", "p@a:leaving", later, "no pod on node a"},
		{"an agent was crashing", daemonSet, "p@a:crashing", "q@a:crashing", 0, ""},
		{"an agent of another kind stays away", operands.Ref{GroupKind: schema.GroupKind{Group: "apps.kruise.io", Kind: "DaemonSet"}}, "p@a", "", later, ""},
		{"an agent is removed", daemonSet, "p@a", "gone", 0, ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			check(t, Left(Note(snapshotAt("a", tt.ref, tt.before, noon)), after(tt.waited, tt.ref, tt.now)), tt.waitsFor)
		})
	}
}

func TestTwoNodesThatShareAWorkload(t *testing.T) {
	for _, tt := range []struct {
		name string
		ref  operands.Ref
		// first is what node b has noted, and second what node a has after that.
		first, second, now string
		out                bool
		waitsFor           string
	}{
		{"b's member is pinned to it", statefulSet, ordinals, ordinals, "replicas=3 x-0@a:1m x-1@ x-2@c", true, ""},
		{"b waits for its member itself", statefulSet, ordinals, ordinals, "replicas=3 x-0@a:1m x-1@b:crashing x-2@c", false, ""},
		{"a's member is not b's", statefulSet, ordinals, ordinals, "replicas=3 x-0@ x-1@ x-2@c", true, "pod x-0"},
		{"nor is a third", statefulSet, ordinals, ordinals, "replicas=3 x-0@a:1m x-1@ x-2@c:starting", true, "pod x-2"},
		{"b's replacement has no room", deployment, web, web, "replicas=3 s@a:1m t@ r@c", true, ""},
		{"b's replacement has come after a's work", deployment, web, web, "replicas=3 s@a:1m t@c:new r@c", true, ""},
		{"an older one may be a's", deployment, web, web, "replicas=3 s@c:starting t@c:1m r@c", true, "pod s"},
		{"b has taken only one", deployment, web, web, "replicas=3 s@ t@ r@c", true, "1 of 3"},
		{"b has taken nothing yet", deployment, web, web, "replicas=3 s@ q@b r@c", true, "2 of 3"},
		{"two that wait leave nothing to each other", deployment, web, web, "replicas=3 s@a:1m t@ r@c", false, "pod t"},
		{"a has noted b's replacement starting", deployment, web, "replicas=3 p@a t@c:starting r@c", "replicas=3 s@c:crashing t@c:1m r@c", false, "2 of 3"},
		{"a has noted before b's replacement came", deployment, web, "replicas=3 p@a q@b:leaving r@c", "replicas=3 s@c:crashing t@c:1m r@c", false, "2 of 3"},
		{"the same with an operator", database, custom, "generation=1 x-0@a x-2@c", "generation=1 x-1@b:1m x-2@c", false, "2 of 3"},
		{"whose pod stays away while b is out", database, custom, "generation=1 x-0@a x-2@c", "generation=1 x-0@a:1m x-2@c", true, ""},
		{"b's replacement was there already", deployment, web, "replicas=3 p@a t@c r@c", "replicas=3 s@c:1m t@c r@c", false, ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			b := Peer{Note: Note(snapshotAt("b", tt.ref, tt.first, noon)), Out: tt.out}
			check(t, Left(Note(snapshotAt("a", tt.ref, tt.second, noon, b)), after(soon, tt.ref, tt.now, b)), tt.waitsFor)
		})
	}
}

func TestOnlyAnAgentThatHadSoakedBeforeMustSoakWithoutABreak(t *testing.T) {
	for before, waitsFor := range map[string]string{"p@a": "must stay Ready", "p@a:5s": ""} {
		left := Left(Note(snapshotAt("a", daemonSet, before, noon)), after(0, daemonSet, "p@a:1s"))
		check(t, left, "must stay Ready")
		left = Left(left, after(time.Minute, daemonSet, "p@a:flapping"))
		check(t, left, "flapping")
		check(t, Left(left, after(later, daemonSet, "p@a:1s")), waitsFor)
	}
}

func TestTheCordonStaysForAnAgentUnlessAPodNeedsTheNode(t *testing.T) {
	for _, tt := range []struct {
		agent, db string
		keeps     bool
	}{
		{"q@a:crashing", "replicas=3 x-0@d:1m x-1@b x-2@c", true},
		{"q@a:crashing", "replicas=3 x-0@d:starting x-1@b x-2@c", true},
		{"q@a:crashing", "replicas=3 x-0@ x-1@b x-2@c", false},
		{"q@a:crashing", "replicas=3 x-1@b x-2@c", false},
		{"q@a:1m", "replicas=3 x-0@d:starting x-1@b x-2@c", false},
	} {
		before, now := snapshotAt("a", daemonSet, "p@a", noon), after(0, daemonSet, tt.agent)
		before.States[statefulSet], now.States[statefulSet] = stateAt(noon, ordinals), stateAt(now.Now, tt.db)
		if got := KeepsCordon(Left(Note(before), now), now); got != tt.keeps {
			t.Errorf("%+v: the cordon stays: %t", tt, got)
		}
	}
}

func TestANoteIsBounded(t *testing.T) {
	var pods string
	for i := range 2 * maxPods {
		pods += fmt.Sprintf("p%d@a q%[1]d@b:crashing ", i)
	}
	l := snapshotAt("a", deployment, pods, noon)
	for i := range maxWorkloads {
		l.States[operands.Ref{GroupKind: operands.Deployment, Namespace: "shop", Name: fmt.Sprint("y", i)}] = stateAt(noon, "p@a")
	}
	note := Note(l)
	if first := note.Items[0]; len(note.Items) != maxWorkloads || len(first.Pods) != maxPods || len(first.Broken) != maxBroken || first.Ready != 2*maxPods {
		t.Errorf("the note has %d items, and begins with %+v", len(note.Items), first)
	}
	for ref := range l.States {
		l.States[ref] = State{}
	}
	if left := Left(note, l).Items; len(left) != maxWorkloads || left[maxExplained-1].WaitingFor == "" || left[maxExplained].WaitingFor != "" {
		t.Errorf("%d items are left, with %+v", len(left), left[maxExplained-1:maxExplained+1])
	}
}
