package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
)

// outputFormat is the value of -o.
type outputFormat string

const (
	outputText outputFormat = "text"
	outputJSON outputFormat = "json"
)

func addOutputFlag(cmd *cobra.Command) *outputFormat {
	format := outputText
	cmd.Flags().VarP(&format, "output", "o", "print the result as text or json")
	return &format
}

func (f *outputFormat) String() string { return string(*f) }

func (f *outputFormat) Type() string { return "format" }

func (f *outputFormat) Set(value string) error {
	if format := outputFormat(value); format != outputText && format != outputJSON {
		return errors.New("use text or json")
	}
	*f = outputFormat(value)
	return nil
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
