package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/internal/helm"
	"github.com/shturval-updater/shturval-updater/internal/planview"
	"github.com/shturval-updater/shturval-updater/internal/preflight"
	"github.com/shturval-updater/shturval-updater/internal/statusview"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

var errBlocked = errors.New("the update would be blocked")

func newUpdatePlanCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan VERSION",
		Short: "Show what an update would change, and what would block it",
		Long: `Show what an update would change, and what would block it. Nothing is changed.

The checks are the updater's own, run with your rights. One that cannot run from here is Unknown.
Exits with 1 if the update would be blocked, or updates are paused.`,
		Example: "  stm update plan 2.15.0\n  stm update plan 2.15.0 -o json",
		Args:    cobra.ExactArgs(1),
	}
	waive := addWaiveFlag(cmd, "plan as if the health `CHECK` were waived; repeat for several")
	format, color := addOutputFlag(cmd), addColorFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, args []string, c cluster) error {
		version, err := versionmap.ParseVersion(args[0])
		if err != nil {
			return usageError{err}
		}
		plan, err := c.plan(cmd.Context(), version.String(), *waive)
		if err != nil {
			return err
		}
		if err := format.print(cmd, plan, func(w io.Writer) { writePlan(w, color.on(cmd.OutOrStdout()), plan) }); err != nil || !plan.Blocked && !plan.Paused {
			return err
		} else if !plan.Blocked {
			return errors.New("updates are paused")
		}
		return errBlocked
	})
	return cmd
}

func writePlan(w io.Writer, color bool, plan *preflight.Plan) {
	planview.Write(w, statusview.View{Color: color}, plan, time.Now())
}

func (c cluster) plan(ctx context.Context, version string, waive waivers) (*preflight.Plan, error) {
	u, err := c.update(ctx)
	if err != nil {
		return nil, err
	}
	ch, err := c.channel(ctx)
	if err != nil {
		return nil, err
	}
	if u.Status.CurrentVersion == "" {
		return nil, errors.Join(errors.New("the updater has not reported the installed version"), updateProblem(u))
	}
	waive.apply(u, version)
	in := preflight.Input{Route: preflight.Route{From: channel.Position{Installed: u.Status.CurrentVersion, Floor: u.Status.Floor}, Target: version}, Update: u, Channel: ch.Spec}
	if err := c.equip(ctx, &in); err != nil {
		return nil, err
	}
	defer in.Find(ctx, in.Client, ch)()
	plan := preflight.Run(ctx, in)
	schedules, err := c.schedules(ctx)
	plan.NextWindow = preflight.NextWindowOf(schedules, version)
	return plan, err
}

// equip gives the checks their clients, and tells them of the updater if the user may see that.
func (c cluster) equip(ctx context.Context, in *preflight.Input) (err error) {
	if in.Clientset, err = kubernetes.NewForConfig(c.config); err != nil {
		return err
	}
	in.Config, in.Client, in.Helm = c.config, c.Client, helm.Client{Config: c.config, Log: slog.DiscardHandler}
	if deployment, err := in.Clientset.AppsV1().Deployments(v1.Namespace).Get(ctx, v1.Name, metav1.GetOptions{}); err == nil {
		in.Updater = preflight.UpdaterOf(deployment)
	}
	return nil
}

// waivers is the value of --waive.
type waivers []v1.CheckName

func addWaiveFlag(cmd *cobra.Command, usage string) *waivers {
	var w waivers
	cmd.Flags().Var(&w, "waive", usage)
	return &w
}

func (w *waivers) String() string { return joinChecks(*w) }

func (w *waivers) Type() string { return "CHECK" }

func (w *waivers) Set(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		i := slices.IndexFunc(preflight.Waivable, func(check v1.CheckName) bool { return strings.EqualFold(string(check), strings.TrimSpace(name)) })
		if i < 0 {
			return fmt.Errorf("only these checks can be waived: %s", joinChecks(preflight.Waivable))
		}
		*w = append(*w, preflight.Waivable[i])
	}
	return nil
}

func joinChecks(checks []v1.CheckName) string {
	var names []string
	for _, check := range checks {
		names = append(names, string(check))
	}
	return strings.Join(names, ", ")
}

// apply adds the waivers to a spec, and then drops those for versions that are installed, so that the list does not fill up.
func (w waivers) apply(u *v1.ShturvalUpdate, version string) {
	for _, check := range w {
		if !u.Spec.Waives(check, version) {
			u.Spec.Waive = slices.DeleteFunc(u.Spec.Waive, func(old v1.Waiver) bool { return !versionmap.Older(u.Status.CurrentVersion, old.Version) })
			u.Spec.Waive = append(u.Spec.Waive, v1.Waiver{Check: check, Version: version})
		}
	}
}
