package readiness

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// seen has a faulty pod for each "NAME=REASON". The first letter of a name is its node.
func seen(kind schema.GroupKind, spec string, ready int, lacks string, faulty ...string) subject {
	s := subject{Ref: operands.Ref{GroupKind: kind, Namespace: "ns", Name: "w"}, spec: spec, ready: ready, lacks: Fault{Message: lacks}}
	for _, text := range faulty {
		name, reason, _ := strings.Cut(text, "=")
		s.faulty = append(s.faulty, pod{Fault: Fault{Reason: reason, Message: reason}, namespace: "ns", name: name, node: name[:1], uid: types.UID(name)})
	}
	return s
}

func blamed(t *trouble) string {
	switch {
	case t.lacks.Message == "":
		return t.pod.name
	case t.pod.name == "":
		return t.subject.Name
	}
	return t.subject.Name + " and " + t.pod.name
}

func TestJudge(t *testing.T) {
	const old = "pods are still old"
	deployment, set, job := operands.Deployment, operands.StatefulSet, operands.Job
	healthy := seen(deployment, "1", 3, "")
	failed := func(spec string) subject {
		s := seen(job, spec, 0, "it has failed", "a=PodFailed")
		s.failed = true
		return s
	}
	stranded := seen(set, "2", 2, old)
	stranded.stranded = []pod{{node: "dead"}}
	ending := seen(set, "2", 2, "2 of its 3 pods exist")
	ending.ending = []pod{{name: "a"}}
	daemons := func(ready int, faulty ...string) subject { return seen(operands.DaemonSet, "1", ready, "", faulty...) }
	heldUp := func(faulty ...string) subject {
		s := seen(operands.DaemonSet, "2", 3-len(faulty), old, faulty...)
		s.replace = []pod{{name: "c1"}}
		return s
	}
	for _, tt := range []struct {
		name        string
		before, now subject
		still       time.Duration
		want        string
	}{
		{"ready", healthy, seen(deployment, "2", 3, ""), 0, "passes"},
		{"rolling", healthy, seen(deployment, "2", 3, old), 9 * time.Minute, "waits for w"},
		{"the worst pod is named", healthy, seen(deployment, "2", 1, "", "a=NotReady", "b=ImagePullFailed"), 0, "waits for b"},
		{"an image stays away", healthy, seen(deployment, "2", 2, "", "a=ImagePullFailed"), hopelessAfter, "fails for a"},
		{"a crash loop may pass", healthy, seen(deployment, "2", 2, "", "a=CrashLoop"), 9 * time.Minute, "waits for a"},
		{"one crashed before", seen(deployment, "1", 2, "", "a=CrashLoop"), seen(deployment, "2", 2, "", "b=CrashLoop"), 0, "passes with notes"},
		{"now two crash", seen(deployment, "1", 2, "", "a=CrashLoop"), seen(deployment, "2", 1, "", "b=CrashLoop", "c=CrashLoop"), 0, "waits for c"},
		{"now it has another fault", seen(deployment, "1", 2, "", "a=CrashLoop"), seen(deployment, "2", 2, "", "b=ImagePullFailed"), 0, "waits for b"},
		{"the first new pod crashes", seen(deployment, "1", 2, "", "a=CrashLoop"), seen(deployment, "2", 2, old, "b=CrashLoop"), 9 * time.Minute, "waits for w and b"},
		{"all was broken, and may be fixed", seen(deployment, "1", 0, "", "a=CrashLoop"), seen(deployment, "2", 0, old, "a=CrashLoop", "b=ImagePullFailed"), 0, "waits for w and b"},
		{"all was broken, and stays so", seen(deployment, "1", 0, "", "a=CrashLoop"), seen(deployment, "2", 0, old, "a=CrashLoop", "b=ImagePullFailed"), stalledAfter, "passes with notes"},
		{"it was only starting", seen(deployment, "1", 0, "", "a=NotReady"), seen(deployment, "2", 0, "", "b=ImagePullFailed"), 0, "waits for b"},
		{"the same pod is still Pending", seen(deployment, "1", 2, "", "a=NotReady"), seen(deployment, "1", 2, "", "a=NotReady"), 0, "passes with notes"},
		{"its successor is starting", seen(deployment, "1", 2, "", "a=NotReady"), seen(deployment, "2", 2, "", "b=NotReady"), time.Minute, "waits for b"},
		{"its successor is Pending too", seen(deployment, "1", 2, "", "a=NotReady"), seen(deployment, "2", 2, "", "b=NotReady"), 5 * time.Minute, "passes with notes"},
		{"another is Pending beside it", seen(deployment, "1", 2, "", "b=NotReady"), seen(deployment, "2", 1, "", "a=NotReady", "b=NotReady"), 5 * time.Minute, "waits for a"},
		{"a pod does not end", seen(set, "1", 3, ""), ending, 9 * time.Minute, "waits for w and a"},
		{"an untouched roll was stuck", seen(deployment, "1", 3, old, "a=CrashLoop"), seen(deployment, "1", 3, old, "a=CrashLoop"), 0, "passes with notes"},
		{"it is as short of pods as before", seen(deployment, "1", 2, "2 of 3 exist"), seen(deployment, "2", 2, "2 of 3 exist"), stalledAfter, "passes with notes"},
		{"it was short of pods, and loses more", seen(deployment, "1", 2, "2 of 3 exist"), seen(deployment, "2", 0, "0 of 3 exist"), 9 * time.Minute, "waits for w"},
		{"a dead node's pod blocks a StatefulSet", seen(set, "1", 2, ""), stranded, stalledAfter, "passes with notes"},
		{"a node's old fault holds a roll up", daemons(2, "a1=CrashLoop"), heldUp("a2=CrashLoop"), 0, "waits for w and a2, deletes c1"},
		{"a node's pod is Pending as before", daemons(2, "a1=NotReady"), heldUp("a2=NotReady"), 5 * time.Minute, "waits for w and a2, deletes c1"},
		{"another node's pod is not Ready", daemons(2, "a1=NotReady"), heldUp("b2=NotReady"), 9 * time.Minute, "waits for b2"},
		{"another node's pod crashes", daemons(2, "a1=CrashLoop"), heldUp("b2=CrashLoop"), 0, "waits for b2"},
		{"the node that was fine is named", daemons(2, "b1=CrashLoop"), heldUp("a2=CrashLoop", "b2=CrashLoop"), 0, "waits for a2"},
		{"all nodes have recovered", daemons(0, "a1=CrashLoop", "b1=CrashLoop", "c1=CrashLoop"), heldUp("a2=CrashLoop"), 9 * time.Minute, "waits for w and a2"},
		{"a Job fails", subject{}, failed("1"), 0, "fails for a"},
		{"a Job had failed", failed("1"), failed("1"), 0, "passes with notes"},
		{"a Job that was made anew fails again", failed("1"), failed("2"), 0, "fails for w and a"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got, v := "passes", judge(tt.now, defectsOf(tt.before), timing{still: tt.still, timeout: 10 * time.Minute})
			switch {
			case v.trouble != nil && v.trouble.hopeless:
				got = "fails for " + blamed(v.trouble)
			case v.trouble != nil:
				got = "waits for " + blamed(v.trouble)
			case len(v.notes) > 0:
				got += " with notes"
			}
			if len(v.replace) > 0 {
				got += ", deletes " + strings.Join(namesOf(v.replace), " ")
			}
			if got != tt.want {
				t.Errorf("it %s, want that it %s: %+v", got, tt.want, v)
			}
		})
	}
}
