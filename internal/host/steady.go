package host

import (
	"context"
	"errors"
	"time"
)

// A kubelet's unit starts it again every 10 seconds, so it gets several chances.
const steadyLooks, patientLooks = 15, 75

var errUnsteady = errors.New("it does not stay up")

// awaitSteadyKubelet holds the task until one kubelet process has lasted. A kubelet that crashes soon
// after each start keeps its node Ready, and the rollout would carry it to every node.
func (h machine) awaitSteadyKubelet(ctx context.Context) error {
	for last, steady, looks := "", 0, 1; ; looks++ {
		pid, err := UnitProperty(ctx, "kubelet.service", "MainPID")
		if err != nil {
			return err
		}
		if steady++; pid != last || pid == "0" {
			last, steady = pid, 0
		}
		if steady >= steadyLooks {
			return nil
		} else if steady == 0 && looks >= patientLooks {
			return errUnsteady
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(h.Poll):
		}
	}
}
