package pullcheck

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

func TestWhichNodesAreTriedWhen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var broken, tried string
		p := &Prover{clock: clock.RealClock{}, run: func(r Request, _ func()) (verdicts []verdict) {
			for _, n := range r.Nodes {
				v := verdict{node: n, result: pulled}
				if tried += n.Name; n.Name == broken {
					v.result, v.message = failed, "401"
				}
				verdicts = append(verdicts, v)
			}
			return verdicts
		}}
		for _, step := range []struct {
			what          string
			after         time.Duration
			nodes, broken string
			blocked       bool
			want          v1.CheckResult
			pending       bool
			tried         string
		}{
			{"a blocked update tries each node", 0, "ab", "", true, v1.CheckUnknown, false, "ab"},
			{"and not again", time.Hour, "ab", "", true, v1.CheckPassed, false, ""},
			{"one that is free renews an old proof", 0, "ab", "b", false, v1.CheckUnknown, true, "ab"},
			{"a failure is not tried again at once", time.Second, "ab", "b", false, v1.CheckFailed, false, ""},
			{"later it is, alone", time.Hour, "ab", "", false, v1.CheckFailed, false, "b"},
			{"then the old and the new follow", time.Second, "abc", "", false, v1.CheckUnknown, true, "ac"},
			{"and the hop may begin", time.Second, "abc", "", false, v1.CheckPassed, false, ""},
		} {
			time.Sleep(step.after)
			r := Request{Image: "updater", Owner: &v1.ShturvalUpdate{}, Blocked: step.blocked}
			for name := range strings.SplitSeq(step.nodes, "") {
				r.Nodes = append(r.Nodes, kubeadm.Node{Name: name, UID: types.UID(name)})
			}
			broken, tried = step.broken, ""
			found, pending := p.Check(r)
			synctest.Wait()
			if check, _ := found.Judge(v1.CheckNodesPull); check.Result != step.want || pending != step.pending || tried != step.tried {
				t.Errorf("%s: got %s, pending %t, and tried %q", step.what, check.Result, pending, tried)
			}
		}
	})
}

func TestWhatAPodProves(t *testing.T) {
	waiting := func(reason string) corev1.PodStatus {
		return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "pull", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}}
	}
	for what, tt := range map[string]struct {
		status corev1.PodStatus
		want   result
	}{
		"no word yet":          {corev1.PodStatus{}, untried},
		"still pulling":        {waiting("ContainerCreating"), untried},
		"refused by a mirror":  {waiting("ErrImagePull"), failed},
		"backing off":          {waiting("ImagePullBackOff"), failed},
		"fails after the pull": {waiting("CreateContainerError"), pulled},
		"has run and failed":   {corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{Name: "pull", ImageID: "id"}}}, pulled},
		"finds its node full":  {corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfpods"}, refused},
	} {
		if got, _ := judge(&corev1.Pod{Spec: pulling(corev1.Container{Name: "pull"}).spec, Status: tt.status}); got != tt.want {
			t.Errorf("%s: got %d, want %d", what, got, tt.want)
		}
	}
}
