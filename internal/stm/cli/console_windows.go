package cli

import (
	"os"

	"golang.org/x/sys/windows"
)

// takesEscapes asks a console to act on escape sequences, which it would otherwise print.
func takesEscapes(file *os.File) bool {
	var mode uint32
	console := windows.Handle(file.Fd())
	return windows.GetConsoleMode(console, &mode) == nil && windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
