package readiness

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// owning has a pod for each letter: Ready, a Task that runs to completion, Pending, or on a node that is Down.
func owning(pods string) []subject {
	if pods == "" {
		return nil
	}
	s := seen(schema.GroupKind{Group: "example.com", Kind: "PodSet"}, "", 0, "")
	for _, letter := range pods {
		p := &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways, NodeName: string(letter)}}
		if p.Name = string(letter); letter == 'T' {
			p.Spec.RestartPolicy = corev1.RestartPolicyNever
		}
		if letter != 'P' {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
		s.count(p, scan{down: map[string]*corev1.Node{"D": {}}})
	}
	return []subject{s}
}

func intending(intent string) intents {
	return func(context.Context, operands.Ref) (string, error) { return intent, nil }
}

func TestCounts(t *testing.T) {
	for _, tt := range []struct{ name, before, now, intent, want string }{
		{"as before", "RRR", "RRR", "1", ""},
		{"one is not replaced", "RRR", "RR", "1", "waits for w: it has 2 of the 3 pods that it had before"},
		{"the only one is not replaced", "R", "", "1", "waits for w: it has 0 of the 1 pods that it had before"},
		{"a task is no replacement", "RR", "RT", "1", "waits for w: it has 1 of the 2 pods that it had before"},
		{"the replacement is starting", "RR", "RP", "1", "waits for P: "},
		{"tasks have ended", "RTT", "R", "1", ""},
		{"a faulty one has gone", "RP", "R", "1", ""},
		{"a dead node's has gone", "RD", "R", "1", ""},
		{"scaled down", "RRR", "R", "2", "PodSet ns/w was changed, and has 1 of the 3 pods that it had before"},
		{"deleted", "RRR", "", "", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			podCounts, err := countPods(t.Context(), owning(tt.before), intending("1"))
			if err != nil {
				t.Fatal(err)
			}
			subjects, err := podCounts.compare(t.Context(), owning(tt.now), intending(tt.intent))
			if err != nil {
				t.Fatal(err)
			}
			got := ""
			for _, s := range subjects {
				// The custom resource's own status was not ready, which excuses no loss.
				v := judge(s, Defects{Spec: "1", Unfinished: true}, timing{timeout: time.Minute, over: true})
				if v.trouble != nil {
					got += "waits for " + blamed(v.trouble) + ": " + v.trouble.lacks.Message
				}
				for _, note := range v.notes {
					got += note
				}
			}
			if got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestCountsFitAConfigMap(t *testing.T) {
	var caused []subject
	for i := range 50_000 {
		caused = append(caused, owning("RRR")...)
		caused[i].Namespace, caused[i].Name = fmt.Sprint("team-", i), "orders-database"
	}
	podCounts, err := countPods(t.Context(), caused, intending("1"))
	if err != nil {
		t.Fatal(err)
	}
	data, err := json.Marshal(podCounts)
	if owners := len(podCounts["PodSet.example.com"]); err != nil || len(data) > 1<<19 || owners < 6000 {
		t.Errorf("%d owners take %d bytes: %v", owners, len(data), err)
	}
}
