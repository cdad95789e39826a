package host

import (
	"context"
	"errors"
	"time"
)

// A kubelet's unit starts it again every 10 seconds, so it gets several chances.
const steadyChecks, startupChecks = 15, 75

var errUnsteady = errors.New("it does not stay up")

// awaitSteadyKubelet holds the task until one kubelet process has lasted. A kubelet that crashes soon
// after each start keeps its node Ready, and the rollout would spread it to every node.
func (h machine) awaitSteadyKubelet(ctx context.Context) error {
	for last, steady, checks := "", 0, 1; ; checks++ {
		pid, err := UnitProperty(ctx, "kubelet.service", "MainPID")
		if err != nil {
			return err
		}
		if steady++; pid != last || pid == "0" {
			last, steady = pid, 0
		}
		if steady >= steadyChecks {
			return nil
		} else if steady == 0 && checks >= startupChecks {
			return errUnsteady
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(h.Poll):
		}
	}
}
