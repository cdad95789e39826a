package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/checks/pullcheck"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Propose runs the updater's checks with the user's permissions. One of them runs a short pod on each node.
func (c Cluster) Propose(ctx context.Context, version string, waive Waivers) (Proposal, error) {
	return c.plan(ctx, version, waive, true)
}

// Preview is Propose without those pods, for a page that is merely looked at.
func (c Cluster) Preview(ctx context.Context, version string, waive Waivers) (Proposal, error) {
	return c.plan(ctx, version, waive, false)
}

func (c Cluster) plan(ctx context.Context, version string, waive Waivers, pull bool) (Proposal, error) {
	u, err := c.ReadUpdate(ctx)
	if err != nil {
		return Proposal{}, err
	}
	ch, err := c.ReadChannel(ctx)
	if err != nil {
		return Proposal{}, err
	}
	if u.Status.CurrentVersion == "" {
		return Proposal{}, errors.Join(errors.New("the updater has not reported the installed version"), UpdateProblem(u))
	}
	waive.apply(u, version)
	in := preflight.Input{Route: preflight.Route{From: channel.Position{Installed: u.Status.CurrentVersion, Floor: u.Status.Floor}, Target: version}, Update: u, Channel: ch.Spec}
	if err := c.equip(ctx, &in); err != nil {
		return Proposal{}, err
	}
	in.Failures = c.failures(ctx, u)
	if pull {
		in.Pulls = pullcheck.Now(in.Clientset)
	}
	defer in.Find(ctx, in.Client, ch)()
	plan := preflight.Run(ctx, in)
	schedules, err := c.Schedules(ctx)
	plan.NextWindow = preflight.NextWindowOf(schedules, version)
	return propose(u, plan), err
}

// failures returns those that the updater remembers. Once it has stopped looking they may be fixed, and
// a user sees less than it does of all but the nodes, so only theirs count then. A preview tries no pulls.
func (c Cluster) failures(ctx context.Context, u *v1.ShturvalUpdate) report.Memory {
	rec, err := record.Load(ctx, c)
	if err != nil {
		return nil // The updater has the last word.
	}
	return slices.DeleteFunc(rec.Failures, func(f report.Failure) bool {
		return u.Status.Phase != v1.PhaseBlocked && (f.Nodes == nil || f.Check == v1.CheckNodesPull)
	})
}

// equip gives the checks their clients, and tells them of the updater if the user may see that.
func (c Cluster) equip(ctx context.Context, in *preflight.Input) (err error) {
	if in.Clientset, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	in.Config, in.Client, in.Helm = c.Config, c.Client, helm.Client{Config: c.Config, Log: slog.DiscardHandler}
	if deployment, err := in.Clientset.AppsV1().Deployments(v1.Namespace).Get(ctx, v1.Name, metav1.GetOptions{}); err == nil {
		in.Updater = preflight.UpdaterOf(deployment)
	}
	return nil
}

// Waivers names health checks to lift. It is a flag's value.
type Waivers []v1.CheckName

func (w *Waivers) String() string { return joinChecks(*w) }

// Type is for the help text.
func (w *Waivers) Type() string { return "CHECK" }

// Set adds checks, separated by commas.
func (w *Waivers) Set(text string) error {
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
func (w Waivers) apply(u *v1.ShturvalUpdate, version string) {
	for _, check := range w {
		if !u.Spec.Waives(check, version) {
			u.Spec.Waive = slices.DeleteFunc(u.Spec.Waive, func(old v1.Waiver) bool { return !versionmap.Older(u.Status.CurrentVersion, old.Version) })
			u.Spec.Waive = append(u.Spec.Waive, v1.Waiver{Check: check, Version: version})
		}
	}
}
