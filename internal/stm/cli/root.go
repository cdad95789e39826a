// Package cli holds the commands of stm. Results go to stdout and progress goes to stderr.
// The exit code is 0 for success, 1 for a failure and 2 for a mistake on the command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/shturval-updater/shturval-updater/internal/base/buildinfo"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror/server"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "stm",
		Short:         "Build, transfer and install releases of a Kubernetes platform",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newKeyCommand(),
		newReleaseCommand(),
		newBundleCommand(),
		newDownloadCommand(),
		newChannelCommand(),
		newMirrorCommand(),
		newInstallCommand(),
		newUpdateCommand(),
		newScheduleCommand(),
		newNodeCommand(),
		newPoolCommand(),
		newDiagnoseCommand(),
		newUninstallCommand(),
		newDashboardCommand(),
		newVersionCommand(),
	)
	addCompletion(root)
	return root
}

// Main runs stm with the arguments of the process and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal lets the command clean up. The second ends the process.
	context.AfterFunc(ctx, stop)

	// client-go would log each request that an API server's restart cuts off. The commands say that in their own words.
	klog.SetLogger(klog.Logger{})
	root := newRootCommand()
	markFailures(root)
	if cmd, _, err := root.Find(os.Args[1:]); err == nil && cmd.Flag("context") == nil {
		defer context.AfterFunc(ctx, func() { exitIfStuck(cmd) })()
	}
	cmd, err := root.ExecuteContextC(ctx)
	switch err := redact.Error(err, typedValues(os.Args[1:])...); {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		root.PrintErrln("Error: interrupted")
		return exitFailure
	case errors.As(err, new(runError)) && !errors.As(err, new(usageError)):
		root.PrintErrln("Error:", err)
		return exitFailure
	default:
		root.PrintErrf("Error: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		return exitUsage
	}
}

// exitIfStuck ends an interrupted command that waits for what cannot be cancelled, such as a pipe that nobody writes.
// It is for those that change no cluster, all of which may be killed at any point.
func exitIfStuck(cmd *cobra.Command) {
	grace := 3 * time.Second
	if cmd.HasParent() && cmd.Parent().Name() == "mirror" {
		grace += server.ShutdownGrace // Requests and deletes that are under way may finish.
	}
	time.Sleep(grace)
	cmd.PrintErrln("Error: interrupted")
	os.Exit(exitFailure)
}

// typedValues has the arguments, and the values of those such as --service=NAME=VALUE, any of which an error may quote.
func typedValues(args []string) (values []string) {
	for _, arg := range args {
		for more := true; more; _, arg, more = strings.Cut(arg, "=") {
			values = append(values, arg)
			if name, _, _ := strings.Cut(arg, "="); strings.Contains(name, ":") {
				break
			}
		}
	}
	return values
}

// usageError is a mistake on the command line that only the command itself can notice.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// runError comes from the work of a command. Every other error is cobra's, and so about usage.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

func markFailures(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		markFailures(child)
	}
	if !cmd.Runnable() && cmd.HasParent() {
		// Left alone, cobra answers a misspelt subcommand with the help text and exit code 0.
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := run(cmd, args); err != nil {
				return runError{err}
			}
			return nil
		}
	}
}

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
