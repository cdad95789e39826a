package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// outputFormat is the value of -o.
type outputFormat string

const (
	outputText outputFormat = "text"
	outputJSON outputFormat = "json"
)

func addOutputFlag(cmd *cobra.Command) *outputFormat {
	format := outputText
	cmd.Flags().VarP(choiceFlag(&format, "format", "use text or json", outputText, outputJSON), "output", "o", "print the result as text or json")
	return &format
}

// print writes a command's result to stdout: as JSON, or as whatever text writes.
func (f *outputFormat) print(cmd *cobra.Command, result any, text func(w io.Writer)) error {
	if *f == outputJSON {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	}
	var buf bytes.Buffer
	text(&buf)
	_, err := buf.WriteTo(cmd.OutOrStdout())
	return err
}

// forPlan is where a plan goes that precedes the result. With -o json, stdout holds one document.
func (f *outputFormat) forPlan(cmd *cobra.Command) io.Writer {
	if *f == outputJSON {
		return cmd.ErrOrStderr()
	}
	return cmd.OutOrStdout()
}

func writeColumns(w io.Writer, rows [][]string) {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = safetext.OneLine(row[i])
		}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(row, "\t"), "\t"))
	}
	_ = table.Flush() // w is a buffer.
}

// countOf gives "1 release" or "2 releases".
func countOf(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func byteSize(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	return fmt.Sprintf("% .1f", decor.SizeB1024(bytes))
}
