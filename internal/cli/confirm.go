package cli

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// confirm asks on the terminal. otherwise says what holds without a yes, such as "nothing was deleted".
func confirm(cmd *cobra.Command, question, otherwise string) error {
	if !hasTerminal(cmd) {
		return usageErrorf("%s, as there is no terminal to ask on; pass --yes to carry out the plan", otherwise)
	}
	cmd.PrintErrf("%s [y/N] ", question)
	// A read from a terminal does not end with the context.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-cmd.Context().Done():
		return cmd.Context().Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return fmt.Errorf("not confirmed, so %s", otherwise)
		}
		return nil
	}
}

func hasTerminal(cmd *cobra.Command) bool {
	in, isFile := cmd.InOrStdin().(*os.File)
	return isFile && term.IsTerminal(int(in.Fd()))
}
