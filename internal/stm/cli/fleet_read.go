package cli

import (
	"cmp"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/fleet"
	"github.com/shturval-updater/shturval-updater/internal/stm/termview"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func fleetOffers(format *outputFormat, read channelReader) fleetCommand {
	return func(cmd *cobra.Command, _ []string, members []fleet.Member) error {
		answers := fleet.Ask(members, func(m fleet.Member) (*v1.ShturvalUpdateChannelStatus, error) {
			ch, err := read(m.Cluster, cmd.Context())
			if err != nil {
				return nil, err
			}
			return &ch.Status, admin.ChannelProblem(ch)
		})
		return printAnswers(cmd, format, answers, func(w io.Writer) {
			writeAnswers(w, answers, []string{"INSTALLED", "ON OFFER", "UNAVAILABLE", "POLLED", "CHANNEL"}, offersRow)
		})
	}
}

func offersRow(a fleet.Answer[v1.ShturvalUpdateChannelStatus]) []string {
	var available, unavailable []string
	for _, v := range a.Result.Available {
		available = append(available, v.Version)
	}
	for _, v := range a.Result.Unavailable {
		unavailable = append(unavailable, v.Version)
	}
	polled := ""
	if last := a.Result.LastSyncTime; last != nil {
		polled = duration.HumanDuration(max(0, time.Since(last.Time))) + " ago"
	}
	return []string{a.Result.InstalledVersion, report.Names(available), report.Names(unavailable), polled, report.Of(a.Result.Conditions).Reason}
}

func fleetStatus(format *outputFormat, watch *bool) fleetCommand {
	return func(cmd *cobra.Command, _ []string, members []fleet.Member) error {
		if *watch {
			watchFleet(cmd, members)
		}
		answers := fleet.Ask(members, func(m fleet.Member) (*v1.ShturvalUpdateStatus, error) {
			if *watch {
				return &m.Update.Status, endProblem(m.Update)
			}
			return &m.Update.Status, nil
		})
		return printAnswers(cmd, format, answers, func(w io.Writer) {
			writeAnswers(w, answers, []string{"VERSION", "TARGET", "PHASE", "MESSAGE"}, func(a fleet.Answer[v1.ShturvalUpdateStatus]) []string {
				return []string{a.Result.CurrentVersion, cmp.Or(a.Result.Target, &v1.Target{}).Version, string(a.Result.Phase), firstLine(fleet.Progress(a.Update))}
			})
		})
	}
}

// watchFleet follows every update until it ends.
func watchFleet(cmd *cobra.Command, members []fleet.Member) {
	say := fleetProgress(cmd, members)
	var group sync.WaitGroup
	for i, m := range members {
		if m.Err == nil {
			group.Go(func() { members[i].Update, members[i].Err = m.Follow(cmd.Context(), say, fleet.Settled) })
		}
	}
	group.Wait()
}

func fleetPlan(format *outputFormat, color *colorMode, waive *admin.Waivers) fleetCommand {
	return func(cmd *cobra.Command, args []string, members []fleet.Member) error {
		version, err := versionmap.ParseVersion(args[0])
		if err != nil {
			return usageError{err}
		}
		answers := fleet.Ask(members, func(m fleet.Member) (*preflight.Plan, error) {
			// A start skips such a cluster, so it is no problem here either.
			if installed := m.Update.Status.CurrentVersion; installed == version.String() || versionmap.Older(version.String(), installed) {
				return &preflight.Plan{
					Installed: preflight.Version{Version: installed}, Target: preflight.Version{Version: version.String()},
					Route: []preflight.Hop{}, Checks: []v1.Check{},
				}, nil
			}
			proposal, err := m.Cluster.Propose(cmd.Context(), version.String(), *waive)
			if err != nil {
				return nil, err
			}
			return proposal.Plan, planProblem(proposal.Plan)
		})
		return printAnswers(cmd, format, answers, func(w io.Writer) {
			for _, a := range answers {
				if a.Result != nil && len(a.Result.Checks) > 0 {
					writeSection(w, color.on(cmd.OutOrStdout()), a.Member, a.Result)
				}
			}
			writeAnswers(w, answers, []string{"INSTALLED", "ROUTE", "VERDICT"}, planRow)
		})
	}
}

func writeSection(w io.Writer, color bool, m fleet.Member, plan *preflight.Plan) {
	fmt.Fprintf(w, "=== %s ===\n", safetext.OneLine(label(m)))
	writePlan(w, color, plan)
	fmt.Fprintln(w)
}

func planRow(a fleet.Answer[preflight.Plan]) []string {
	plan, verdict := a.Result, "Can start"
	switch {
	case plan.Blocked:
		verdict = "Blocked by " + fleet.FailedChecks(plan)
	case plan.Paused:
		verdict = "Paused"
	case len(plan.Route) == 0:
		verdict = "Nothing to do"
	}
	return []string{plan.Installed.Version, termview.Route(plan), verdict}
}
