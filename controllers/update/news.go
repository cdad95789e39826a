package update

import (
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// news spaces out the changes of a running rollout's message and counts. Each costs a write of
// the record and one of the status, for which the next free place in the budget would wait.
type news struct{ told time.Time }

// holds is true if the stage is to keep what it says on record.
func (n *news) holds(recorded *v1.Stage, now time.Time, gap time.Duration) bool {
	if recorded.State == v1.StageRunning && now.Sub(n.told) < gap {
		return true
	}
	n.told = now
	return false
}
