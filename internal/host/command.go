package host

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

// NewCommand returns "updater host". Its hidden subcommands are run by the updater's node pods, not by people.
func NewCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "host", Short: "See or repeat the updater's work on this host, without the API server"}
	cmd.AddCommand(newStatusCommand(), newRetryCommand())
	for _, action := range hosttask.Actions {
		cmd.AddCommand(&cobra.Command{
			Use: string(action), Hidden: true, DisableFlagParsing: true,
			RunE: func(cmd *cobra.Command, args []string) error {
				return runPod(cmd, append([]string{string(action)}, args...))
			},
		})
	}
	cmd.AddCommand(&cobra.Command{
		Use: unitCommand, Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return local(cmd).runUnit(cmd.Context()) },
	}, &cobra.Command{
		Use: bootCommand, Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return local(cmd).runBootUnit(cmd.Context()) },
	})
	return cmd
}

func local(cmd *cobra.Command) machine {
	return machine{Dir: defaultDir, Log: cmd.OutOrStdout(), Poll: time.Second}
}

// runPod handles no signal. A pod that is killed has no result, and its successor attaches to the task.
func runPod(cmd *cobra.Command, args []string) error {
	task, err := hosttask.ParseTask(args)
	if err != nil {
		return err
	}
	// Both files are the container's, and out of reach once the root is the host's.
	message, err := os.OpenFile(corev1.TerminationMessagePathDefault, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return fmt.Errorf("this command runs only in a node pod: %w", err)
	}
	defer func() { _ = message.Close() }()
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer func() { _ = self.Close() }()
	if err = Enter(); err == nil {
		err = local(cmd).Run(cmd.Context(), task, self, message)
	}
	if err != nil {
		_, _ = fmt.Fprint(message, err) // The kubelet falls back on the log.
	}
	return err
}
