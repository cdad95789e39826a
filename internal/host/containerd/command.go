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
	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
)

// A reboot clears both, and restarts containerd too.
const (
	lockFile    = "/run/shturval-containerd.lock"
	pendingFile = "/run/shturval-containerd.pending"
)

// NewCommand returns "updater point-containerd".
func NewCommand() *cobra.Command {
	return podCommand(nodeconfig.Command, nodeconfig.SettingsVariable, func(ctx context.Context, n node, s nodeconfig.Settings) (nodeconfig.Result, error) {
		result, err := n.setUp(ctx, s)
		if err != nil && s.Password != "" {
			err = errors.New(strings.ReplaceAll(err.Error(), s.Password, "***"))
		}
		return result, err
	})
}

// NewRedirectCommand returns "updater redirect-containerd".
func NewRedirectCommand() *cobra.Command {
	return podCommand(nodeconfig.RedirectCommand, nodeconfig.RedirectsVariable, func(ctx context.Context, n node, r nodeconfig.Redirects) (nodeconfig.Redirected, error) {
		return n.redirect(ctx, r)
	})
}

// podCommand takes its request from a variable, and leaves the result as the pod's termination message.
func podCommand[Request, Answer any](name, variable string, work func(context.Context, node, Request) (Answer, error)) *cobra.Command {
	return &cobra.Command{Use: name, Hidden: true, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		// A pod that is deleted halfway must still finish, or put the old files back.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
		// This file is the container's, and out of reach once the root is the host's.
		message, err := os.OpenFile(corev1.TerminationMessagePathDefault, os.O_WRONLY|os.O_TRUNC, 0)
		if err != nil {
			return fmt.Errorf("this command runs only in a pod of stm install or of the updater: %w", err)
		}
		defer func() { _ = message.Close() }()
		var request Request
		if json.Unmarshal([]byte(os.Getenv(variable)), &request) != nil {
			return errors.New(variable + " holds no valid settings") // The parser could quote the password.
		}
		var answer Answer
		err = onHost(cmd.Context(), func(n node) (err error) {
			answer, err = work(cmd.Context(), n, request)
			return err
		})
		if err != nil {
			_, _ = message.WriteString(err.Error()) // The kubelet falls back on the log.
			return err
		}
		return json.NewEncoder(message).Encode(answer)
	}}
}

func onHost(ctx context.Context, work func(node) error) error {
	if err := errors.Join(os.Unsetenv(nodeconfig.SettingsVariable), host.Enter()); err != nil {
		return err
	}
	lock := flock.New(lockFile)
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	endpoint, err := host.KubeletRuntime()
	if err != nil {
		return err
	}
	running, err := findService(ctx, endpoint)
	if err != nil {
		return err
	}
	files := layout{config: running.config, certs: "/etc/containerd/certs.d", dockerCerts: "/etc/docker/certs.d"}
	return work(node{daemon: running, layout: files, pending: pendingFile})
}
