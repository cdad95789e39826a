package uninstall

import (
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// hookComponent labels the hook's own pod.
	hookComponent = "uninstall"
	// hookTimeout lets the hook say why it gives up before Helm does, which is after five minutes.
	hookTimeout    = 4 * time.Minute
	requestTimeout = 30 * time.Second
)

// NewHookCommand returns "updater sweep".
func NewHookCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "sweep",
		Short:   "Stop the controllers and undo their work in progress, as the chart's delete hook does",
		Example: "  updater sweep",
		Args:    cobra.NoArgs,
		RunE:    runHook,
	}
}

func runHook(cmd *cobra.Command, _ []string) error {
	log.SetLogger(logr.Discard())
	cfg, err := config.GetConfig()
	if err != nil {
		return err
	}
	cfg.Timeout = requestTimeout
	u, err := New(cfg, Options{Timeout: hookTimeout, OnProgress: func(line string) { cmd.PrintErrln(line) }})
	if err != nil {
		return err
	}
	// What the plan refuses leaves the updater running.
	if _, err := u.Plan(cmd.Context()); err != nil {
		return err
	}
	found, err := u.Sweep(cmd.Context())
	if err == nil {
		found.WriteWarnings(cmd.OutOrStdout())
	}
	return err
}
