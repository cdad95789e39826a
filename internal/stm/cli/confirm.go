package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

// confirm asks on the terminal. otherwise says what holds without a yes, such as "nothing was deleted".
func confirm(cmd *cobra.Command, question, otherwise string) error {
	if !hasTerminal(cmd) {
		return usageErrorf("%s, as there is no terminal to ask on; pass --yes to carry out the plan", otherwise)
	}
	cmd.PrintErrf("%s [y/N] ", question)
	line, _ := readLine(cmd.Context(), bufio.NewReader(cmd.InOrStdin())) // A failed read is no yes.
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	if answer := strings.ToLower(line); answer != "y" && answer != "yes" {
		return fmt.Errorf("not confirmed, so %s", otherwise)
	}
	return nil
}

// untilAgreed starts over, with a new preview and question, when the cluster has changed while a person was reading.
func untilAgreed(cmd *cobra.Command, attempt func() error) error {
	for {
		err := attempt()
		if !errors.As(err, new(*admin.ChangedError)) || cmd.Context().Err() != nil {
			return err
		}
		cmd.PrintErrf("\nWarning: %s\n\n", safetext.Printable(err.Error()))
	}
}

func readLine(ctx context.Context, in *bufio.Reader) (string, error) {
	line, err := interruptible(ctx, func() (string, error) { return in.ReadString('\n') })
	return strings.TrimSpace(line), err
}

// interruptible leaves a read from the terminal behind on Ctrl-C, as it cannot be cancelled.
func interruptible[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func hasTerminal(cmd *cobra.Command) bool {
	in, isFile := cmd.InOrStdin().(*os.File)
	return isFile && term.IsTerminal(int(in.Fd()))
}
