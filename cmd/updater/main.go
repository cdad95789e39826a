// Command updater is the controller that updates a cluster, and the binary that its node pods run.
package main

import (
	"errors"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	_ "golang.org/x/crypto/x509roots/fallback" // The image has no certificates of its own.
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/shturval-updater/shturval-updater/controllers/cycle"
	"github.com/shturval-updater/shturval-updater/controllers/health"
	"github.com/shturval-updater/shturval-updater/controllers/isolation"
	"github.com/shturval-updater/shturval-updater/controllers/nodeoperation"
	"github.com/shturval-updater/shturval-updater/controllers/nodepool"
	"github.com/shturval-updater/shturval-updater/controllers/repair"
	"github.com/shturval-updater/shturval-updater/controllers/seed"
	"github.com/shturval-updater/shturval-updater/controllers/update"
	"github.com/shturval-updater/shturval-updater/controllers/updatechannel"
	"github.com/shturval-updater/shturval-updater/controllers/updateschedule"
	"github.com/shturval-updater/shturval-updater/internal/base/buildinfo"
	"github.com/shturval-updater/shturval-updater/internal/host"
	"github.com/shturval-updater/shturval-updater/internal/host/containerd"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/operator/telemetry"
	"github.com/shturval-updater/shturval-updater/internal/platform/uninstall"
)

func main() {
	if newRootCommand().Execute() != nil {
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{Use: "updater", Short: "Update a Kubernetes platform from signed releases", Version: buildinfo.Version, SilenceUsage: true}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(newRunCommand(), host.NewCommand(), containerd.NewCommand(), containerd.NewRedirectCommand(), uninstall.NewHookCommand())
	return root
}

func newRunCommand() *cobra.Command {
	var listen manager.Addresses
	cmd := &cobra.Command{
		Use:     "run",
		Short:   "Run the controllers, as the Helm chart does",
		Example: "  updater run --health-address :8081 --metrics-address :8080",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cmd.SilenceErrors = true // Cobra's line would be the only one that is not JSON.
			err := run(listen)
			if err != nil {
				slog.Error("The updater has stopped", "error", err.Error())
			}
			return err
		},
	}
	cmd.Flags().StringVar(&listen.Health, "health-address", ":8081", "address that serves /healthz and /readyz")
	cmd.Flags().StringVar(&listen.Metrics, "metrics-address", "", "address that serves /metrics")
	cmd.Flags().StringVar(&listen.Profile, "profile-address", os.Getenv("UPDATER_PROFILE_ADDRESS"), "address that serves /debug/pprof/ to anybody; the default is $UPDATER_PROFILE_ADDRESS")
	return cmd
}

func run(listen manager.Addresses) error {
	telemetry.LogTo(os.Stderr)
	// Most of the heap is the nodes, which stay. Go's default would keep as much again for garbage.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	self, err := manager.SelfFromEnvironment()
	if err != nil {
		return err
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	m, err := manager.New(ctx, config, self, listen)
	if err != nil {
		return err
	}
	err = errors.Join(
		seed.Setup(m), updatechannel.Setup(m), updateschedule.Setup(m), update.Setup(m),
		nodepool.Setup(m), cycle.Setup(m), repair.Setup(m), nodeoperation.Setup(m), isolation.Setup(m), health.Setup(m),
		telemetry.SetupMetrics(m), telemetry.SetupJournal(ctx, m),
	)
	if err != nil {
		return err
	}
	return m.Start(ctx)
}
