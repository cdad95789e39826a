package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/termview"
)

type cycleOptions struct {
	ask                       v1.CycleRequest
	wait, dryRun, cancel, yes bool
	format                    *outputFormat
	// warned is true once the warnings are shown.
	warned bool
}

func newPoolCycleCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cycle POOL",
		Short: "Replace every node of a pool with a new machine",
		Long: `Replace every node of a pool with a new machine, through Cluster API. Each old node is drained first.

The updater does the work, so Ctrl-C ends only the waiting. Without a template, a version or a limit, the command
follows a cycle that is running, and resumes one that has failed. Exits with 1 if the cycle is refused or, with --wait, fails.`,
		Example: `  stm pool cycle workers --template workers-large --wait
  stm pool cycle workers --max-surge 25% --max-unavailable 1 --dry-run
  stm pool cycle workers --cancel`,
		Args: cobra.ExactArgs(1),
	}
	opts, flags := cycleOptions{format: addOutputFlag(cmd)}, cmd.Flags()
	flags.StringVar(&opts.ask.Template, "template", "", "the `NAME` of the new machines' infrastructure template (default: the one in use)")
	flags.StringVar(&opts.ask.Kubernetes, "kubernetes", "", "the Kubernetes `VERSION` of the new machines (default: the one in use)")
	flags.Var(limitFlag(&opts.ask.MaxSurge), "max-surge", "how many machines are added first, as a number or a percentage (default: the pool's, or 1)")
	flags.Var(limitFlag(&opts.ask.MaxUnavailable), "max-unavailable", "how many nodes may be missing, as a number or a percentage (default: the pool's, or 0)")
	flags.BoolVar(&opts.wait, "wait", false, "show the progress until the cycle ends")
	flags.BoolVar(&opts.dryRun, "dry-run", false, "check the request, show its numbers and warnings, and change nothing")
	flags.BoolVar(&opts.cancel, "cancel", false, "call the cycle off, and give the pool its size back")
	flags.BoolVarP(&opts.yes, "yes", "y", false, "do not ask before labels or taints are lost")
	for _, other := range []string{"template", "kubernetes", "max-surge", "max-unavailable", "dry-run"} {
		cmd.MarkFlagsMutuallyExclusive("cancel", other)
	}
	cmd.RunE = connected(func(cmd *cobra.Command, args []string, c cluster) error {
		return untilAgreed(cmd, func() error {
			pool, err := c.Pool(cmd.Context(), args[0])
			if err != nil {
				return err
			} else if opts.cancel {
				return c.cancelCycle(cmd, pool, opts)
			}
			return c.askForCycle(cmd, pool, opts)
		})
	})
	return cmd
}

// limitFlag is the value of --max-surge and --max-unavailable.
func limitFlag(limit **intstr.IntOrString) parsedFlag[*intstr.IntOrString] {
	return parsedFlag[*intstr.IntOrString]{limit, "N", admin.ParseLimit}
}

func (c cluster) cancelCycle(cmd *cobra.Command, pool *v1.ShturvalNodePool, opts cycleOptions) error {
	if err := c.CancelCycle(cmd.Context(), pool, nil); err != nil {
		return err
	}
	if last := pool.Status.Cycle; !last.Active() {
		return opts.format.print(cmd, last, func(w io.Writer) {
			fmt.Fprintf(w, "The request is removed. No cycle of pool %s was running.\n", pool.Name)
		})
	}
	return c.followCycle(cmd, pool, opts, func(s *v1.CycleStatus) bool { return s.State != v1.CycleRunning })
}

func (c cluster) askForCycle(cmd *cobra.Command, pool *v1.ShturvalNodePool, opts cycleOptions) error {
	if admin.Cycling(pool) && opts.ask == (v1.CycleRequest{}) && !opts.dryRun {
		return c.followCycle(cmd, pool, opts, func(*v1.CycleStatus) bool { return true })
	}
	p, err := c.PrepareCycle(cmd.Context(), pool, opts.ask)
	if err == nil {
		err = previewCycle(cmd, p, &opts)
	}
	if err == nil && opts.asks(cmd, p) {
		if err = confirm(cmd, "Replace the nodes all the same?", "nothing was changed"); err == nil {
			pool, p, err = c.RecheckCycle(cmd.Context(), pool.Name, opts.ask, p.Terms(pool).Agree())
		}
	}
	if err != nil || opts.dryRun {
		return err
	}
	if err := c.SetCycle(cmd.Context(), pool, &p.Request); err != nil {
		return err
	} else if p.Deferred {
		return opts.format.print(cmd, pool.Status.Cycle, func(w io.Writer) {
			fmt.Fprintln(w, "The cycle is resumed when its update goes on; see: stm update status")
		})
	}
	return c.followCycle(cmd, pool, opts, func(s *v1.CycleStatus) bool { return s.ID == p.Request.ID })
}

func (o *cycleOptions) warn(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		if !o.warned {
			cmd.PrintErrln("Warning: " + safetext.OneLine(warning))
		}
	}
	o.warned = true
}

func previewCycle(cmd *cobra.Command, p admin.CyclePreview, opts *cycleOptions) error {
	if p.Unchecked != "" && opts.dryRun {
		return errors.New(p.Unchecked)
	} else if p.Unchecked != "" {
		cmd.PrintErrln(safetext.OneLine("Warning: the request is left to the updater's checks, and its warnings come only then: " + p.Unchecked))
		return nil
	}
	summary := safetext.OneLine(fmt.Sprintf("%s: %d machines from template %s on Kubernetes %s, with at most %d more and %d unavailable",
		p.Owner, p.Size, p.Template, p.Kubernetes, p.MaxSurge, p.MaxUnavailable))
	if opts.warn(cmd, p.Warnings); opts.dryRun {
		return opts.format.print(cmd, p, func(w io.Writer) { fmt.Fprintln(w, summary+". Nothing was changed.") })
	}
	cmd.PrintErrln(summary)
	return nil
}

func (o *cycleOptions) asks(cmd *cobra.Command, p admin.CyclePreview) bool {
	return len(p.Warnings) > 0 && !o.yes && !o.dryRun && hasTerminal(cmd)
}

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
