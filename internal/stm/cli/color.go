package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// colorMode is the value of --color.
type colorMode string

const (
	colorAuto   colorMode = "auto"
	colorAlways colorMode = "always"
	colorNever  colorMode = "never"
)

func addColorFlag(cmd *cobra.Command) *colorMode {
	mode := colorAuto
	cmd.Flags().Var(choiceFlag(&mode, "when", "use auto, always or never", colorAuto, colorAlways, colorNever), "color", "auto, always or never")
	return &mode
}

func (m *colorMode) on(w io.Writer) bool {
	return *m == colorAlways || *m == colorAuto && os.Getenv("NO_COLOR") == "" && isTerminal(w)
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && takesEscapes(file)
}

// terminalWidth is 0 for anything but a terminal that knows its size.
func terminalWidth(w io.Writer) (width int) {
	if file, isFile := w.(*os.File); isFile && isTerminal(w) {
		width, _, _ = term.GetSize(int(file.Fd()))
	}
	return max(0, width)
}
