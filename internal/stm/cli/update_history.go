package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func newUpdateHistoryCommand(connected connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "history",
		Short:   "List the latest hops, newest first",
		Example: "  stm update history -o json",
		Args:    cobra.NoArgs,
	}
	format := addOutputFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, _ []string, c cluster) error {
		u, err := c.ReadUpdate(cmd.Context())
		if err != nil {
			return err
		}
		history := append([]v1.HistoryEntry{}, u.Status.History...)
		return format.print(cmd, history, func(w io.Writer) { writeHistory(w, history) })
	})
	return cmd
}

func writeHistory(w io.Writer, history []v1.HistoryEntry) {
	if len(history) == 0 {
		fmt.Fprintln(w, "The updater has not updated this cluster yet.")
		return
	}
	rows := [][]string{{"VERSION", "FROM", "KUBERNETES", "RESULT", "STARTED", "TOOK"}}
	for _, h := range history {
		took := ""
		if h.EndTime != nil {
			took = duration.HumanDuration(h.EndTime.Sub(h.StartTime.Time))
		}
		rows = append(rows, []string{h.Version, h.From, h.Kubernetes, string(h.Result), h.StartTime.UTC().Format(time.RFC3339), took})
	}
	writeColumns(w, rows)
}
