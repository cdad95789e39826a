package readiness

import (
	"testing"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

func TestObservation(t *testing.T) {
	const timeout = 10 * time.Minute
	start := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	faulty := func(reason string, age time.Duration, changes ...func(*pod)) subject {
		s := seen(operands.StatefulSet, "1", 0, "", "a="+reason)
		p := &s.faulty[0]
		p.lasting, p.scheduled, p.created, p.unreadySince = true, true, start.Add(-age), start.Add(-age)
		for _, change := range changes {
			change(p)
		}
		return s
	}
	rolling := func(ready int) subject { return seen(operands.StatefulSet, "1", ready, "pods are still old") }
	healthy, young := seen(operands.StatefulSet, "1", 1, ""), faulty(notReady, 0)
	other := young
	other.Name = "other"
	otherReady := healthy
	otherReady.Name = "other"
	for _, tt := range []struct {
		name string
		// scans are a minute apart, and the last one repeats.
		scans   [][]subject
		minutes int
		broken  bool
	}{
		{"healthy", [][]subject{{healthy}}, 0, false},
		{"a slow start ends", [][]subject{{young}, {young}, {healthy}}, 2, false},
		{"a slow start does not end", [][]subject{{faulty(notReady, 7*time.Minute)}}, 3, true},
		{"long not Ready", [][]subject{{faulty(notReady, time.Hour)}}, 0, true},
		{"a node's clock is ahead", [][]subject{{faulty(notReady, -time.Hour)}}, 10, true},
		{"no room", [][]subject{{faulty(notReady, 0, func(p *pod) { p.scheduled = false })}}, 1, true},
		{"a task is Pending", [][]subject{{faulty(notReady, 0, func(p *pod) { p.lasting = false })}}, 0, true},
		{"a new pod's crashes end", [][]subject{{faulty(ReasonCrashLoop, 0)}, {healthy}}, 1, false},
		{"an old crash loop", [][]subject{{faulty(ReasonCrashLoop, time.Hour)}}, 0, true},
		{"no image", [][]subject{{faulty(ReasonImagePullFailed, 0)}}, 0, true},
		{"a roll ends", [][]subject{{rolling(1)}, {rolling(2)}, {healthy}}, 2, false},
		{"a roll stands still", [][]subject{{rolling(1)}}, 1, true},
		{"a Job runs", [][]subject{{seen(operands.Job, "1", 1, unfinished)}}, 0, true},
		{"another starts meanwhile", [][]subject{{young, otherReady}, {healthy, other}}, 1, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			o, minutes := observation{timeout: timeout}, 0
			for ; ; minutes++ {
				passed := time.Duration(minutes) * time.Minute
				if o.note(tt.scans[min(minutes, len(tt.scans)-1)], start.Add(passed), passed >= timeout); len(o.awaited) == 0 {
					break
				}
			}
			if minutes != tt.minutes || (len(o.broken) > 0) != tt.broken {
				t.Errorf("after %d minutes it records %v; want %d minutes, broken: %t", minutes, o.broken, tt.minutes, tt.broken)
			}
		})
	}
}
