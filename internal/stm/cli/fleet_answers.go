package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/stm/fleet"
	"github.com/shturval-updater/shturval-updater/internal/stm/termview"
)

// printAnswers prints every cluster's answer, and then fails if one of them holds an error.
func printAnswers[T any](cmd *cobra.Command, format *outputFormat, answers []fleet.Answer[T], text func(io.Writer)) error {
	if err := cmd.Context().Err(); err != nil {
		return err
	} else if err := format.print(cmd, answers, text); err != nil {
		return err
	}
	var troubled []string
	for _, a := range answers {
		if a.Error != "" {
			troubled = append(troubled, a.Context)
		}
	}
	if len(troubled) > 0 {
		return fmt.Errorf("a problem in %d of %d clusters: %s", len(troubled), len(answers), safetext.OneLine(report.Names(troubled)))
	}
	return nil
}

// writeAnswers writes a row for each cluster, and the errors in full below. row is not asked about a cluster without a result.
func writeAnswers[T any](w io.Writer, answers []fleet.Answer[T], columns []string, row func(fleet.Answer[T]) []string) {
	rows := [][]string{append([]string{"CLUSTER"}, columns...)}
	for _, a := range answers {
		cells := make([]string, len(columns))
		if a.Result != nil {
			cells = row(a)
		}
		for i := range cells {
			cells[i] = cmp.Or(cells[i], "-")
		}
		rows = append(rows, append([]string{label(a.Member)}, cells...))
	}
	writeColumns(w, rows)
	for _, a := range answers {
		if a.Error != "" {
			writeNote(w, a.Context, a.Error)
		}
	}
}

// writeNote writes a paragraph about one cluster.
func writeNote(w io.Writer, context, text string) {
	fmt.Fprintf(w, "\n%s: %s\n", safetext.OneLine(context), strings.ReplaceAll(safetext.Printable(strings.TrimSpace(text)), "\n", "\n  "))
}

func label(m fleet.Member) string {
	if len(m.Aliases) == 0 {
		return m.Context
	}
	return fmt.Sprintf("%s (also %s)", m.Context, report.Names(m.Aliases))
}

// firstLine is as much of a message as suits a table.
func firstLine(text string) string {
	const width = 90
	line, _, more := strings.Cut(text, "\n")
	if runes := []rune(line); len(runes) > width {
		line, more = string(runes[:width]), true
	}
	if more {
		return line + " ..."
	}
	return line
}

// fleetProgress returns a function that prints each cluster's news on stderr.
func fleetProgress(cmd *cobra.Command, members []fleet.Member) func(context, progress string) {
	var mu sync.Mutex
	log, began, width := termview.Log{Out: cmd.ErrOrStderr()}, time.Now(), 0
	for _, m := range members {
		width = max(width, len(m.Context))
	}
	return func(context, progress string) {
		mu.Lock()
		defer mu.Unlock()
		line, _, _ := strings.Cut(progress, "\n")
		log.Say(context, fmt.Sprintf("%-*s  %s", width, context, line), time.Since(began))
	}
}
