package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/internal/base/buildinfo"
)

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version of stm", Example: "  stm version -o json", Args: cobra.NoArgs}
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		result := struct {
			Version string `json:"version"`
		}{buildinfo.Version}
		return output.print(cmd, result, func(w io.Writer) { fmt.Fprintln(w, "stm", result.Version) })
	}
	return cmd
}
