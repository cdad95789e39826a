package drain

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// locks keeps drains from deciding on one workload at the same time.
type locks struct {
	freed *sync.Cond
	held  map[types.UID]bool
}

func newLocks() locks { return locks{sync.NewCond(&sync.Mutex{}), map[types.UID]bool{}} }

// hold takes all the workloads at once, so two callers cannot each have what the other needs.
func (l locks) hold(workloads ...types.UID) (release func()) {
	l.freed.L.Lock()
	defer l.freed.L.Unlock()
	for slices.ContainsFunc(workloads, func(uid types.UID) bool { return l.held[uid] }) {
		l.freed.Wait()
	}
	for _, uid := range workloads {
		l.held[uid] = true
	}
	return func() {
		l.freed.L.Lock()
		defer l.freed.L.Unlock()
		for _, uid := range workloads {
			delete(l.held, uid)
		}
		l.freed.Broadcast()
	}
}
