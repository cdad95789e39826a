package containerd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/shturval-updater/shturval-updater/internal/host"
)

// Command is the subcommand of updater that the pods of stm install run.
const Command = "point-containerd"

// A reboot clears both, and restarts containerd too.
const (
	lockFile    = "/run/shturval-containerd.lock"
	pendingFile = "/run/shturval-containerd.pending"
)

// NewCommand returns "updater point-containerd".
func NewCommand() *cobra.Command {
	return &cobra.Command{
		Use: Command, Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runPod(cmd.Context()) },
	}
}

func runPod(ctx context.Context) error {
	// A pod that is deleted halfway must still finish, or put the old files back.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
	// This file is the container's, and out of reach once the root is the host's.
	message, err := os.OpenFile(corev1.TerminationMessagePathDefault, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return fmt.Errorf("this command runs only in a pod of stm install: %w", err)
	}
	defer func() { _ = message.Close() }()
	var s Settings
	if json.Unmarshal([]byte(os.Getenv(SettingsVariable)), &s) != nil {
		return errors.New(SettingsVariable + " holds no valid settings") // The parser could quote the password.
	}
	result, err := setUpHost(ctx, s)
	if err != nil {
		text := err.Error()
		if s.Password != "" {
			text = strings.ReplaceAll(text, s.Password, "***")
		}
		_, _ = message.WriteString(text) // The kubelet falls back on the log.
		return errors.New(text)
	}
	return json.NewEncoder(message).Encode(result)
}

func setUpHost(ctx context.Context, s Settings) (Result, error) {
	if err := errors.Join(os.Unsetenv(SettingsVariable), host.Enter()); err != nil {
		return Result{}, err
	}
	lock := flock.New(lockFile)
	if err := lock.Lock(); err != nil {
		return Result{}, err
	}
	defer func() { _ = lock.Close() }()
	endpoint, err := host.KubeletRuntime()
	if err != nil {
		return Result{}, err
	}
	running, err := findService(ctx, endpoint)
	if err != nil {
		return Result{}, err
	}
	files := layout{config: running.config, certs: "/etc/containerd/certs.d", dockerCerts: "/etc/docker/certs.d"}
	return node{daemon: running, layout: files, pending: pendingFile}.setUp(ctx, s)
}
