// Package examples checks the examples in the help of a binary against the binary's own flags.
package examples

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var word = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)

// Check fails unless each visible command without subcommands has an example, and accepts each of its lines.
// newRoot is called for every line, as a command keeps the flags that it has parsed.
func Check(t *testing.T, newRoot func() *cobra.Command) {
	for commands := []*cobra.Command{newRoot()}; len(commands) > 0; commands = commands[1:] {
		cmd := commands[0]
		commands = append(commands, cmd.Commands()...)
		if cmd.Example == "" && !cmd.Hidden && !cmd.HasSubCommands() {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(strings.ReplaceAll(cmd.Example, "\\\n", "")) {
			if err := parse(newRoot(), cmd.CommandPath(), line); err != nil {
				t.Errorf("the example %q: %v", strings.TrimSpace(line), err)
			}
		}
	}
}

func parse(root *cobra.Command, path, line string) error {
	// What comes before the binary is sudo or a variable, and what comes after these marks is the shell's.
	_, line, _ = strings.Cut(line, " "+root.Name()+" ")
	words := word.FindAllString(line, -1)
	if end := slices.IndexFunc(words, func(w string) bool { return strings.ContainsAny(w[:1], "#>|") }); end >= 0 {
		words = words[:end]
	}
	for i := range words {
		words[i] = strings.NewReplacer(`"`, "", "'", "").Replace(words[i])
	}
	cmd, args, err := root.Find(words)
	if err != nil {
		return err
	} else if cmd.CommandPath() != path {
		return fmt.Errorf("it runs %s, and not %s", cmd.CommandPath(), path)
	} else if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}
