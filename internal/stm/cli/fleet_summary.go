package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/stm/fleet"
	"github.com/shturval-updater/shturval-updater/internal/stm/termview"
)

// writeWaves shows what a rollout is about to do.
func writeWaves(w io.Writer, r *fleet.Rollout, plans []*preflight.Plan) {
	rows := [][]string{{"WAVE", "CLUSTER", "VERSION", "PLAN"}}
	for i, s := range r.Clusters {
		action := fmt.Sprintf("%s: %s", s.State, firstLine(s.Message))
		switch s.State {
		case fleet.NotStarted:
			action = "Update: " + termview.Route(plans[i])
		case fleet.Done:
			action = "Skip"
		case fleet.Updating:
			action = "Follow its running update, and see it to " + r.Version
		case fleet.FailedBefore:
			action = "Try again, before any other starts: " + firstLine(s.Message)
		}
		rows = append(rows, []string{string(s.Wave), label(s.Member), cmp.Or(s.Version, "-"), action})
	}
	writeColumns(w, rows)
	if held := r.In(fleet.State.Stops); len(held) > 0 {
		fmt.Fprintf(w, "\nNo cluster starts, because of %s.\n", safetext.OneLine(report.Names(held)))
	} else if len(r.In(unfinished)) > 0 {
		fmt.Fprintf(w, "\nA wave starts when those before it are done. The rest go %d at a time. Ctrl-C starts no more, and stops none.\n", r.Concurrency)
	}
}

// writeSummary says what has become of every cluster, and what is left to do.
func writeSummary(w io.Writer, r *fleet.Rollout) {
	rows := [][]string{{"WAVE", "CLUSTER", "VERSION", "STATE", "MESSAGE"}}
	for _, s := range r.Clusters {
		rows = append(rows, []string{string(s.Wave), label(s.Member), cmp.Or(s.Version, "-"), string(s.State), cmp.Or(firstLine(s.Message), "-")})
	}
	writeColumns(w, rows)
	for _, s := range r.Clusters {
		if s.Remedy != "" {
			writeNote(w, s.Context, strings.TrimSpace(s.Message)+"\n"+s.Remedy)
		}
	}
	if len(r.In(unfinished)) > 0 {
		fmt.Fprintln(w, "\nTo carry on, run the same command again. It skips the clusters that are done.")
	} else {
		fmt.Fprintf(w, "\nEvery cluster is on %s or later.\n", r.Version)
	}
}
