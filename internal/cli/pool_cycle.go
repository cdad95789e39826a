package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/budget"
	"github.com/shturval-updater/shturval-updater/internal/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/cycle"
	"github.com/shturval-updater/shturval-updater/internal/report"
	"github.com/shturval-updater/shturval-updater/internal/statusview"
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
	flags.Var(limitFlag{&opts.ask.MaxSurge}, "max-surge", "how many machines are added first, as a number or a percentage (default: the pool's, or 1)")
	flags.Var(limitFlag{&opts.ask.MaxUnavailable}, "max-unavailable", "how many nodes may be missing, as a number or a percentage (default: the pool's, or 0)")
	flags.BoolVar(&opts.wait, "wait", false, "show the progress until the cycle ends")
	flags.BoolVar(&opts.dryRun, "dry-run", false, "check the request, show its numbers and warnings, and change nothing")
	flags.BoolVar(&opts.cancel, "cancel", false, "call the cycle off, and give the pool its size back")
	flags.BoolVarP(&opts.yes, "yes", "y", false, "do not ask before labels or taints are lost")
	for _, other := range []string{"template", "kubernetes", "max-surge", "max-unavailable", "dry-run"} {
		cmd.MarkFlagsMutuallyExclusive("cancel", other)
	}
	cmd.RunE = connected(func(cmd *cobra.Command, args []string, c cluster) error {
		pool, err := c.pool(cmd.Context(), args[0])
		if err != nil {
			return err
		} else if opts.cancel {
			return c.cancelCycle(cmd, pool, opts)
		}
		return c.askForCycle(cmd, pool, opts)
	})
	return cmd
}

// limitFlag is the value of --max-surge and --max-unavailable.
type limitFlag struct{ value **intstr.IntOrString }

var limitSyntax = regexp.MustCompile(`^([0-9]{1,9}|(100|[1-9]?[0-9])%)$`)

func (limitFlag) Type() string { return "N" }

func (f limitFlag) String() string {
	if *f.value == nil {
		return ""
	}
	return (*f.value).String()
}

func (f limitFlag) Set(text string) error {
	if !limitSyntax.MatchString(text) {
		return errors.New("use a number from 0, or a percentage from 0% to 100%")
	}
	*f.value = new(intstr.Parse(text))
	return nil
}

func (c cluster) pool(ctx context.Context, name string) (*v1.ShturvalNodePool, error) {
	pool := &v1.ShturvalNodePool{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: name}, pool); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the cluster has no pool %q; see: stm pool list", name)
	} else if err != nil {
		return nil, fmt.Errorf("read pool %s: %w", name, err)
	}
	return pool, nil
}

func (c cluster) setCycle(ctx context.Context, pool *v1.ShturvalNodePool, ask *v1.CycleRequest, options ...client.PatchOption) error {
	patch := client.MergeFrom(pool.DeepCopy())
	pool.Spec.Cycle = ask
	if err := c.Patch(ctx, pool, patch, options...); err != nil {
		return refusal("change pool "+pool.Name, err)
	}
	return nil
}

func (c cluster) cancelCycle(cmd *cobra.Command, pool *v1.ShturvalNodePool, opts cycleOptions) error {
	running := pool.Status.Cycle
	if running.Active() && running.Update != "" {
		return fmt.Errorf("the update to %s has asked for this cycle; use: stm update pause, or: stm update cancel", running.Update)
	} else if pool.Spec.Cycle == nil && !running.Active() {
		return fmt.Errorf("pool %s has no cycle to call off", pool.Name)
	}
	if err := c.setCycle(cmd.Context(), pool, nil); err != nil {
		return err
	}
	if !running.Active() {
		return opts.format.print(cmd, running, func(w io.Writer) {
			fmt.Fprintf(w, "The request is removed. No cycle of pool %s was running.\n", pool.Name)
		})
	}
	return c.followCycle(cmd, pool, opts, func(s *v1.CycleStatus) bool { return s.State != v1.CycleRunning })
}

func (c cluster) askForCycle(cmd *cobra.Command, pool *v1.ShturvalNodePool, opts cycleOptions) error {
	ask, last, plain := opts.ask, pool.Status.Cycle, opts.ask == v1.CycleRequest{}
	u, err := c.update(cmd.Context())
	if err != nil {
		return err
	}
	// An update that waits for this pool takes the template from the pool's list.
	forUpdate := cycle.Owed(pool, u.Status.CurrentVersion, u.Status.Floor, u.Status.Target == nil)
	running := last.Active() && last.State != v1.CycleStopping
	switch {
	case running && plain && !opts.dryRun:
		return c.followCycle(cmd, pool, opts, func(*v1.CycleStatus) bool { return true })
	case running:
		return fmt.Errorf("pool %s is being cycled; follow that with --wait, or end it with --cancel", pool.Name)
	case forUpdate && (!plain || opts.dryRun):
		return fmt.Errorf("the update to %s waits for this pool, and goes by the pool's spec; change that, or resume with: stm pool cycle %s", last.Update, pool.Name)
	case plain && !forUpdate && pool.Spec.Cycle != nil && last != nil && last.State != v1.CycleCompleted && last.Update == "" && last.Owner != "":
		ask = *pool.Spec.Cycle
	}
	ask.ID = time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	if err := c.setCycle(cmd.Context(), pool.DeepCopy(), &ask, client.DryRunAll); err != nil {
		return err
	}
	if !forUpdate {
		if err := c.previewCycle(cmd, u, pool, ask, &opts); err != nil || opts.dryRun {
			return err
		}
	}
	if err := c.setCycle(cmd.Context(), pool, &ask); err != nil {
		return err
	}
	if forUpdate && (u.Status.Phase == v1.PhasePaused || u.Status.Phase == v1.PhaseBlocked) {
		return opts.format.print(cmd, last, func(w io.Writer) {
			fmt.Fprintln(w, "The cycle is resumed when its update goes on; see: stm update status")
		})
	}
	return c.followCycle(cmd, pool, opts, func(s *v1.CycleStatus) bool { return s.ID == ask.ID })
}

func (o *cycleOptions) warn(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		if !o.warned {
			cmd.PrintErrln("Warning: " + statusview.OneLine(warning))
		}
	}
	o.warned = true
}

// cyclePreview is the result of --dry-run.
type cyclePreview struct {
	Owner string `json:"owner"`
	clusterapi.Blueprint
	Size           int      `json:"size"`
	MaxSurge       int      `json:"maxSurge"`
	MaxUnavailable int      `json:"maxUnavailable"`
	Warnings       []string `json:"warnings,omitempty"`
}

// previewCycle runs the updater's own checks. The management cluster may be out of the user's reach, and then only the updater can.
func (c cluster) previewCycle(cmd *cobra.Command, u *v1.ShturvalUpdate, pool *v1.ShturvalNodePool, ask v1.CycleRequest, opts *cycleOptions) error {
	p, err := c.checkCycle(cmd.Context(), u, pool.Name, ask)
	if err != nil && (opts.dryRun || errors.As(err, new(*report.Problem))) {
		return err
	} else if err != nil {
		cmd.PrintErrln(statusview.OneLine(fmt.Sprintf("Warning: the request is left to the updater's checks, and its warnings come only then: %v", err)))
		return nil
	}
	summary := statusview.OneLine(fmt.Sprintf("%s: %d machines from template %s on Kubernetes %s, with at most %d more and %d unavailable",
		p.Owner, p.Size, p.Template, p.Kubernetes, p.MaxSurge, p.MaxUnavailable))
	opts.warn(cmd, p.Warnings)
	if opts.dryRun {
		return opts.format.print(cmd, p, func(w io.Writer) { fmt.Fprintln(w, summary+". Nothing was changed.") })
	}
	if cmd.PrintErrln(summary); len(p.Warnings) > 0 && !opts.yes && hasTerminal(cmd) {
		return confirm(cmd, "Replace the nodes all the same?", "nothing was changed")
	}
	return nil
}

func (c cluster) checkCycle(ctx context.Context, u *v1.ShturvalUpdate, name string, ask v1.CycleRequest) (p cyclePreview, err error) {
	view, err := budget.Read(ctx, c)
	if err != nil {
		return p, err
	}
	pools := cycle.All(view.Budget(nil))
	i := slices.IndexFunc(pools, func(pool cycle.Pool) bool { return pool.Name == name })
	if i < 0 {
		return p, fmt.Errorf("pool %s is deleted", name)
	}
	api, fleet, err := clusterapi.Look(ctx, c.config, c, u.Spec.ClusterAPI, view.Nodes)
	if err != nil {
		return p, cycle.Unreachable(name, err)
	}
	t, err := cycle.ByHand(ctx, api, fleet, pools[i], ask)
	if err != nil {
		return p, err
	}
	clientset, err := kubernetes.NewForConfig(c.config)
	if err != nil {
		return p, err
	}
	warnings, err := cycle.Losses(ctx, clientset, api, pools[i], t.Owner)
	return cyclePreview{t.Owner.String(), t.Blueprint, t.Size, t.MaxSurge, t.MaxUnavailable, warnings}, err
}
