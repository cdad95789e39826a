package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
)

const cliHead = "# Command reference\n\n" +
	"This is what `--help` prints. A command that reaches a cluster also takes kubectl's flags, such as `--kubeconfig` and\n" +
	"`--context`, which are left out here. Results go to stdout, and progress and warnings to stderr. `stm` exits with 0 on\n" +
	"success, 1 after a failure or an interruption, and 2 for a mistake on the command line.\n"

var (
	commandList = regexp.MustCompile(`(?m)^Available Commands:\n(  .*\n)+`)
	commandName = regexp.MustCompile(`(?m)^  (\S+)`)
	emptyFlags  = regexp.MustCompile(`(?m)^(Global )?Flags:\n(\n|\z)`)
)

func writeBinary(page *bytes.Buffer, binary string) error { return writeCommand(page, binary, nil) }

// writeCommand has a section for the binary, for completion, and for each other command that is no mere group.
func writeCommand(page *bytes.Buffer, binary string, path []string) error {
	cmd := exec.Command(binary, append(slices.Clone(path), "--help")...)
	cmd.Env = []string{} // Some defaults come from the environment.
	help, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	name := strings.Join(append([]string{filepath.Base(binary)}, path...), " ")
	children := commandName.FindAllSubmatch(commandList.Find(help), -1)
	if name == "stm completion" {
		children = nil
	}
	if len(path) == 0 {
		fmt.Fprintf(page, "\n## %s\n\n```\n%s\n```\n", name, withoutCommonFlags(string(help)))
	} else if len(children) == 0 {
		fmt.Fprintf(page, "\n### %s\n\n```\n%s\n```\n", name, withoutCommonFlags(string(help)))
	}
	for _, child := range children {
		if word := string(child[1]); word != "help" {
			if err := writeCommand(page, binary, append(slices.Clone(path), word)); err != nil {
				return err
			}
		}
	}
	return nil
}

func withoutCommonFlags(help string) string {
	common := []string{"-h, --help", "[command] --help"}
	kubectl := pflag.NewFlagSet("", pflag.ContinueOnError)
	genericclioptions.NewConfigFlags(false).AddFlags(kubectl)
	kubectl.VisitAll(func(f *pflag.Flag) { common = append(common, f.Usage) })
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(help)), func(line string) bool {
		return slices.ContainsFunc(common, func(text string) bool { return strings.Contains(line, text) })
	})
	return strings.TrimSpace(emptyFlags.ReplaceAllString(strings.Join(lines, ""), ""))
}
