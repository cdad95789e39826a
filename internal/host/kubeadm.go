package host

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/release/addon"
)

const jobCheckTries = 8

// runKubeadm looks at the add-ons right before it runs, so a task that is run again days later goes by the cluster of that day.
func (h machine) runKubeadm(ctx context.Context, t hosttask.Task) error {
	addons, err := h.observeAddons(ctx)
	if err != nil {
		return fmt.Errorf("kubeadm was not run: %w", err)
	}
	if err := h.repeatKubeadm(ctx, t, kubeadmArgs(t, addons)); err != nil {
		return err
	}
	return finishAddons(ctx, t, addons)
}

// repeatKubeadm repeats a run that has ended in the check which gives a Job 15 seconds, and so has changed nothing.
// After an outage of the API server, the controllers and the kubelets need a minute before a Job can run.
func (h machine) repeatKubeadm(ctx context.Context, t hosttask.Task, args []string) error {
	for try := 1; ; try++ {
		err := h.run(ctx, filepath.Join(h.staged(t.Programs), "kubeadm"), args...)
		if err == nil || try == jobCheckTries || !strings.Contains(err.Error(), "[ERROR CreateJob]") {
			return err
		}
		fmt.Fprintln(h.Log, "The cluster cannot run a Job yet, so kubeadm is run again")
	}
}

func kubeadmArgs(t hosttask.Task, addons []addon.Addon) []string {
	args := []string{"upgrade", "node"}
	skipped, ignored := spare(t, addons)
	switch {
	case t.Action == hosttask.Kubelet:
		// On a control plane this also finishes the add-ons, should an earlier run have stopped short of them.
		skipped = append(skipped, "control-plane")
	case t.First && strings.Contains(t.Version, "-"):
		args = []string{"upgrade", "apply", "v" + t.Version, "--yes", "--allow-experimental-upgrades"}
	case t.First:
		args = []string{"upgrade", "apply", "v" + t.Version, "--yes"}
	}
	// There the phase only takes out pauseFlag, and fails on its next run if that was the kubelet's only flag.
	if threeNumbers.FindString(t.Version) == "1.35.0" {
		skipped = append(skipped, "post-upgrade")
	}
	return append(args, kubeadmOptions(t, skipped, ignored)...)
}

// kubeadmOptions adds the cluster's own settings to the phases that a run skips and the checks that it ignores.
func kubeadmOptions(t hosttask.Task, skipped, ignored []string) (args []string) {
	if len(skipped) > 0 {
		args = append(args, "--skip-phases="+strings.Join(skipped, ","))
	}
	if t.PatchesDir != "" {
		args = append(args, "--patches="+t.PatchesDir)
	}
	// kubeadm refuses any name beside "all".
	if slices.ContainsFunc(t.IgnorePreflightErrors, func(check string) bool { return strings.EqualFold(check, "all") }) {
		ignored = nil
	}
	if ignored = slices.Concat(t.IgnorePreflightErrors, ignored); len(ignored) > 0 {
		args = append(args, "--ignore-preflight-errors="+strings.Join(ignored, ","))
	}
	return args
}
