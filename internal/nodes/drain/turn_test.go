package drain

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

// podsFrom reads such as "a@1 b@2:crashing c:homeless". A pod is ready, and has been for an hour, unless a state says otherwise.
func podsFrom(text string) (pods []*corev1.Pod) {
	for word := range strings.FieldsSeq(text) {
		word, state, _ := strings.Cut(word, ":")
		name, node, _ := strings.Cut(word, "@")
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Spec: corev1.PodSpec{NodeName: node}}
		c := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(noon.Add(-time.Second))}
		switch state {
		case "", "leaving":
			if c.Status, c.LastTransitionTime.Time = corev1.ConditionTrue, noon.Add(-time.Hour); state != "" {
				pod.DeletionTimestamp = &metav1.Time{Time: noon}
			}
		case "restarted":
			c.Status, pod.Status.ContainerStatuses = corev1.ConditionTrue, []corev1.ContainerStatus{{RestartCount: 1}}
		case "flapping":
			c.Status = corev1.ConditionTrue
		case "new", "probed":
			pod.CreationTimestamp = c.LastTransitionTime
			if c.Status, pod.Spec.Containers = corev1.ConditionTrue, make([]corev1.Container, 1); state == "probed" {
				pod.Spec.Containers[0].ReadinessProbe = &corev1.Probe{}
			}
		case "crashing":
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
		case "homeless":
			c.Type, c.Message = corev1.PodScheduled, "no room"
		case "unready":
			c.LastTransitionTime.Time = noon.Add(-time.Hour)
		}
		pod.Status.Conditions = []corev1.PodCondition{c}
		pods = append(pods, pod)
	}
	return pods
}

// In each case the replica x has been evicted from the state before, and the first replica of the state after is next.
func TestWait(t *testing.T) {
	pinned, longWait := func(g *Group) { g.Pinned = true }, func(g *Group) { g.Patience = time.Hour }
	size := func(n int) func(*Group) { return func(g *Group) { g.Wanted = n } }
	budget := func(state BudgetState) func(*Group) { return func(g *Group) { g.Budget = state } }
	edited := func(g *Group) { g.Wanted, g.Generation, g.Turn.Generation = -1, 2, 1 }
	ordered, tied := func(g *Group) { g.Ordered = true }, func(g *Group) { g.Tied = true }
	unread := func(g *Group) { g.Wanted, g.Generation, g.Turn.Generation = -1, 0, 1 }
	settle, minReady := func(g *Group) { g.Settle = 10 * time.Second }, func(g *Group) { g.MinReady = time.Minute }
	justNow := func(g *Group) { g.Turn.Since = noon }
	for name, tt := range map[string]struct {
		before, after string
		change        func(*Group)
		want          string
	}{
		"the first":                            {"", "a@1 b@2", nil, ""},
		"a single one":                         {"", "a@1", nil, ""},
		"beside one that was crashing":         {"", "a@1 b@2:crashing", nil, ""},
		"beside one that was long unready":     {"", "a@1 b@2:unready", nil, ""},
		"beside one that had no room":          {"", "a@1 b:homeless", nil, ""},
		"the last, beside one that starts":     {"", "a@1 b@2:starting", nil, "last ready replica, and b is not available yet"},
		"one that may be in a crash loop":      {"", "a@1:restarted b@2", nil, "only just restarted"},
		"the eviction is yet to arrive":        {"x@1 a@2 b@3", "a@2 b@3 x@1", justNow, "x from node 1 is not back"},
		"the eviction never came":              {"x@1 a@2 b@3", "a@2 b@3 x@1", nil, ""},
		"the eviction is repeated":             {"x@1 a@2 b@3", "x@1 a@2 b@3", justNow, ""},
		"it shuts down":                        {"x@1 a@2 b@3", "a@2 b@3 x@1:leaving", nil, "x is shutting down"},
		"no replacement yet":                   {"x@1 a@2 b@3", "a@2 b@3", nil, "is not back"},
		"the replacement crashes":              {"x@1 a@2 b@3", "a@2 b@3 y@4:crashing", nil, "y is in CrashLoopBackOff"},
		"it is ready between crashes":          {"x@1 a@2 b@3", "a@2 b@3 y@4:restarted", nil, "is not back"},
		"it waits for the other node":          {"x@1 a@2 b@3", "a@2 b@3 y:homeless", pinned, "y cannot be scheduled: no room"},
		"it has just started, with no probe":   {"x@1 a@2 b@3", "a@2 b@3 y@1:new", settle, "y is not available yet"},
		"its probe has just passed":            {"x@1 a@2 b@3", "a@2 b@3 y@1:probed", settle, ""},
		"but not its minReadySeconds":          {"x@1 a@2 b@3", "a@2 b@3 y@1:probed", minReady, "y is not available yet"},
		"the last, beside one that is new":     {"", "a@1 b@2:new", settle, "last ready replica"},
		"back, and one flaps as before":        {"x@1 a@2 b@3:flapping", "a@2 b@3:flapping y@1", minReady, ""},
		"it is back":                           {"x@1 a@2 b@3", "a@2 b@3 y@1", nil, ""},
		"back, and one is broken as before":    {"x@1 a@2 b@3:crashing", "a@2 b@3:crashing y@1", nil, ""},
		"scaled down":                          {"x@1 a@2 b@3", "a@2 b@3", size(2), ""},
		"scaled to zero":                       {"x@1 a@2", "a@2", size(0), ""},
		"scaled up":                            {"x@1 a@2", "a@2 y@1 z:homeless", size(3), ""},
		"an operator that is down":             {"x@1 a@2 b@3", "a@2 b@3", size(-1), "is not back"},
		"an operator that wants fewer":         {"x@1 a@2 b@3", "a@2 b@3", edited, ""},
		"an edit, and a member on its way":     {"x@1 a@2 b@3", "a@2 b@3 y@1:starting", edited, "is not back"},
		"a budget sets the pace":               {"x@1 a@2 b@3", "a@2 b@3", budget(BudgetOpen), ""},
		"but not down to none":                 {"x@1 a@2", "a@2", budget(BudgetOpen), "last ready replica"},
		"a budget that another drain has used": {"x@1 a@2 b@3", "a@2 b@3", budget(BudgetClosed), "is not back"},
		"same node, and it starts elsewhere":   {"x@1 a@1 b@2", "a@1 b@2 y@2:starting", nil, "is not back"},
		"same node, and tied to it":            {"x@1 a@1 b@2", "a@1 b@2 y:homeless", pinned, ""},
		"same node, and still shutting down":   {"x@1 a@1 b@2", "a@1 b@2 x@1:leaving", pinned, "is not back"},
		"same node, and room may come":         {"x@1 a@1 b@2", "a@1 b@2 y:homeless", longWait, "is not back"},
		"same node, and no room has come":      {"x@1 a@1 b@2", "a@1 b@2 y:homeless", nil, ""},
		"no room, and one broken as before":    {"x@1 a@1 b@2 c@3:crashing", "a@1 b@2 c@3:crashing y:homeless", nil, ""},
		"ordered, after one that crashes":      {"", "db-10@1 db-9@2:crashing", ordered, "not be created again while db-9 is in CrashLoopBackOff"},
		"ordered, before one that crashes":     {"", "db-9@1 db-10@2:crashing", ordered, ""},
		"one volume, and it waits for that":    {"x@1 a@1", "a@1 y@2:starting", tied, ""},
		"one volume, still shutting down":      {"x@1 a@1", "a@1 x@1:leaving", tied, "is not back"},
		"an operator that cannot be read":      {"x@1 a@2 b@3", "a@2 b@3", unread, "is not back"},
		"all were on this node":                {"x@1 a@1", "a@1 y:homeless", nil, ""},
		"the one elsewhere has died since":     {"x@1 a@1 b@2", "a@1 y:homeless", pinned, "last ready replica"},
	} {
		g := Group{Pods: podsFrom(tt.before), Wanted: len(podsFrom(tt.before))}
		if tt.before != "" {
			g.Turn = g.Take(g.Pods[0], noon.Add(-10*time.Minute))
		}
		g.Pods = podsFrom(tt.after)
		if g.Wanted = max(g.Wanted, len(g.Pods)); tt.change != nil {
			tt.change(&g)
		}
		if got := g.Wait(g.Pods[0], noon); !strings.Contains(got, tt.want) || (got == "") != (tt.want == "") {
			t.Errorf("%s: Wait() = %q, want %q", name, got, tt.want)
		}
	}
}

func TestATurnOwesWhatTheOneBeforeItDid(t *testing.T) {
	g := Group{Pods: podsFrom("x@1 a@1 b@2"), Wanted: 3}
	g.Turn, g.Pods = g.Take(g.Pods[0], noon), podsFrom("a@1 b@2 y:homeless")
	g.Turn, g.Pods = g.Take(g.Pods[0], noon), podsFrom("b@2 y@1 z@1:starting")
	if got := g.Wait(g.Pods[0], noon); !strings.Contains(got, "z is not available yet") {
		t.Errorf("Wait() = %q", got)
	}
}
