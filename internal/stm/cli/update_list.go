package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

type channelReader func(admin.Cluster, context.Context) (*v1.ShturvalUpdateChannel, error)

func newOffersCommand(connected connector, name, short, fleetExample string, read channelReader) *cobra.Command {
	cmd := &cobra.Command{
		Use:     name,
		Short:   short,
		Long:    short + ". Exits with 1 if the channel reports a problem.",
		Example: fmt.Sprintf("  stm update %s\n  stm update %[1]s %s", name, fleetExample),
		Args:    cobra.NoArgs,
	}
	format := addOutputFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, _ []string, c cluster) error {
		ch, err := read(c.Cluster, cmd.Context())
		if err != nil {
			return err
		}
		if err := format.print(cmd, ch.Status, func(w io.Writer) { writeOffers(w, ch) }); err != nil {
			return err
		}
		return admin.ChannelProblem(ch)
	})
	addFleetFlags(cmd, fleetOffers(format, read))
	return cmd
}

func writeOffers(w io.Writer, ch *v1.ShturvalUpdateChannel) {
	s, outcome := ch.Status, report.Of(ch.Status.Conditions)
	polled := "not polled yet"
	if s.LastSyncTime != nil {
		polled = "polled " + duration.HumanDuration(max(0, time.Since(s.LastSyncTime.Time))) + " ago"
	}
	writeColumns(w, [][]string{{"Installed:", s.InstalledVersion}, {"Channel:", fmt.Sprintf("%s in %s, %s", ch.Spec.Channel, redact.Address(ch.Spec.Repository), polled)}})
	switch {
	case outcome.Reason == v1.ReasonUpToDate:
		fmt.Fprintln(w, "\nThe cluster is up to date.")
	case outcome.Reason == v1.ReasonSuspended:
		fmt.Fprintf(w, "\n%s.\n", safetext.OneLine(outcome.Message))
	case len(s.Available) > 0:
		rows := [][]string{{"VERSION", "KUBERNETES", "ROUTE"}}
		for _, a := range s.Available {
			rows = append(rows, []string{a.Version, a.Kubernetes, strings.Join(append([]string{s.InstalledVersion}, a.Route...), " -> ")})
		}
		fmt.Fprintln(w)
		writeColumns(w, rows)
	}
	if len(s.Unavailable) > 0 {
		rows := [][]string{{"UNAVAILABLE", "REASON", "MESSAGE"}}
		for _, u := range s.Unavailable {
			rows = append(rows, []string{u.Version, u.Reason, u.Message})
		}
		fmt.Fprintln(w)
		writeColumns(w, rows)
	}
	if len(s.Available) > 0 {
		fmt.Fprintf(w, "\nTo update: stm update start %s --wait\n", safetext.OneLine(s.Available[0].Version))
	}
}
