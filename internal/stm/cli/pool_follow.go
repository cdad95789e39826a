package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/termview"
)

// followCycle waits for the updater's answer and, with --wait, for the cycle's end.
func (c cluster) followCycle(cmd *cobra.Command, pool *v1.ShturvalNodePool, opts cycleOptions, answers func(*v1.CycleStatus) bool) error {
	began, progress, answered := time.Now(), termview.Log{Out: cmd.ErrOrStderr()}, false
	err := wait.PollUntilContextCancel(cmd.Context(), admin.Poll, true, func(ctx context.Context) (bool, error) {
		if gone := reread(ctx, c, pool); gone {
			return false, fmt.Errorf("pool %s is deleted", pool.Name)
		}
		s := pool.Status.Cycle
		if answered = answered || s != nil && answers(s); !answered && time.Since(began) > admin.AnswerTimeout {
			return false, fmt.Errorf("the change is made, but %w", admin.ErrNoAnswer)
		} else if !answered {
			return false, nil
		}
		if !opts.cancel {
			opts.warn(cmd, s.Warnings)
		}
		if opts.wait && s.Active() {
			progress.Say("", cycle.Outcome(pool, time.Now()).Message, time.Since(began))
		}
		return !opts.wait || !s.Active() || s.Setback != nil && !opts.cancel, nil
	})
	if err != nil {
		return err
	}
	s, outcome := pool.Status.Cycle, cycle.Outcome(pool, time.Now())
	failed := outcome.IsStalled() || s.State == v1.CycleCancelled && !opts.cancel
	err = opts.format.print(cmd, s, func(w io.Writer) {
		if !failed {
			fmt.Fprintln(w, safetext.OneLine("Pool "+pool.Name+": "+outcome.Message))
		}
		if s.Active() {
			fmt.Fprintln(w, "To follow it: stm pool cycle "+pool.Name+" --wait")
		}
	})
	if failed {
		return errors.New(safetext.OneLine(outcome.Message))
	}
	return err
}
