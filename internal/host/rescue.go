package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/base/atomicfile"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

// kubeadmBackups matches the folders to which kubeadm moves a manifest before it writes the new one.
const kubeadmBackups = "/etc/kubernetes/tmp/kubeadm-backup-manifests-*"

var controlPlanePods = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}

func manifest(pod string) string { return filepath.Join(kubeadmManifests, pod+".yaml") }

// rescue brings the API server back as far as this host can, since kubeadm reads its configuration from there.
func (h machine) rescue(ctx context.Context, t hosttask.Task) error {
	saved := map[string]string{}
	if began, err := os.Stat(filepath.Join(h.Dir, "task.json")); err == nil && t.Action == hosttask.ControlPlane {
		saved = savedManifests(kubeadmBackups, began.ModTime())
	}
	for _, pod := range controlPlanePods {
		if _, err := os.Stat(manifest(pod)); errors.Is(err, fs.ErrNotExist) && saved[pod] != "" {
			fmt.Fprintf(h.Log, "The manifest of %s is missing; putting back %s\n", pod, saved[pod])
			if err := copyManifest(manifest(pod), saved[pod]); err != nil {
				return err
			}
		}
	}
	if h.askAPIServer(ctx, t) == nil {
		return nil
	}
	fmt.Fprintln(h.Log, "The API server does not answer; restarting the kubelet, and waiting for it")
	if err := h.run(ctx, "systemctl", "restart", "kubelet.service"); err != nil {
		return err
	}
	err := h.awaitAPIServer(ctx, t)
	if err != nil && saved["kube-apiserver"] != "" {
		err = h.tryFormerAPIServer(ctx, t, saved["kube-apiserver"])
	}
	if err != nil {
		return fmt.Errorf("the API server stays down, so the task was not run: %s; see: updater host status, and the logs in /var/log/pods", lastLine(err))
	}
	return nil
}

// tryFormerAPIServer does what kubeadm does when a new API server fails, had it not been cut off. It never sets etcd back, whose data may be newer.
func (h machine) tryFormerAPIServer(ctx context.Context, t hosttask.Task, former string) error {
	current, aside := manifest("kube-apiserver"), filepath.Join(h.Dir, "kube-apiserver.failed.yaml")
	fmt.Fprintf(h.Log, "Putting back %s; the manifest that it replaces is kept as %s\n", former, aside)
	if err := copyManifest(aside, current); err != nil {
		return err
	}
	if err := copyManifest(current, former); err != nil {
		return err
	}
	err := h.awaitAPIServer(ctx, t)
	if err != nil {
		fmt.Fprintln(h.Log, "That did not help, and is undone")
		return errors.Join(copyManifest(current, aside), err)
	}
	return nil
}

// savedManifests finds kubeadm's latest copy of each manifest. One from before the task may be a Kubernetes version too old.
func savedManifests(backups string, since time.Time) map[string]string {
	dirs, _ := filepath.Glob(backups) // The pattern is valid. The names sort by time.
	saved := map[string]string{}
	for _, dir := range slices.DeleteFunc(dirs, func(dir string) bool { info, err := os.Stat(dir); return err != nil || info.ModTime().Before(since) }) {
		for _, pod := range controlPlanePods {
			if _, err := os.Stat(filepath.Join(dir, pod+".yaml")); err == nil {
				saved[pod] = filepath.Join(dir, pod+".yaml")
			}
		}
	}
	return saved
}

// copyManifest writes under a name with a dot first, which the kubelet passes over.
func copyManifest(target, source string) error {
	data, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(target, 0o600, data)
}
