package host

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const steadyLooks = 15

// awaitSteadyKubelet holds the task until one kubelet process has lasted. A kubelet that crashes soon
// after each start keeps its node Ready, and the rollout would carry it to every node.
func (h machine) awaitSteadyKubelet(ctx context.Context, every time.Duration) error {
	last, looks, told := "", 0, false
	return wait.PollUntilContextCancel(ctx, every, true, func(ctx context.Context) (bool, error) {
		pid, err := UnitProperty(ctx, "kubelet.service", "MainPID")
		if pid == last && pid != "0" {
			looks++
			return looks >= steadyLooks, err
		}
		if last != "" && !told {
			told = true
			fmt.Fprintln(h.Log, "The new kubelet does not stay up, and the task waits until it does; see: journalctl -u kubelet")
		}
		last, looks = pid, 0
		return false, err
	})
}
