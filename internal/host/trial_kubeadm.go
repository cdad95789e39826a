package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

// kubeadmRefusal matches the complaints that the real run would meet too. Any other may be the dry run's own.
var kubeadmRefusal = regexp.MustCompile(`^\[ERROR |API spec|key value pair missing|failed to decode cluster configuration|could not apply patches`)

// images shows a release whose build has misread kubeadm.
func (tr trial) images(ctx context.Context) error {
	output, err := tr.run(ctx, nil, tr.binary("kubeadm"), "config", "images", "list", "--kubernetes-version=v"+tr.task.Version)
	if err != nil {
		return fmt.Errorf("kubeadm's list of images (%s)", reasonFor(output, err))
	}
	has := map[string][]string{}
	for _, image := range tr.task.Images {
		name, tag := componentOf(image)
		has[name] = append(has[name], tag)
	}
	for ref := range strings.Lines(output) {
		if name, tag := componentOf(hosttask.Image{Ref: strings.TrimSpace(ref)}); has[name] != nil && !slices.Contains(has[name], tag) {
			return refusal{fmt.Errorf("kubeadm %s wants the image %s:%s, and the release has the tag %s; ask the publisher for a corrected release",
				tr.task.Version, name, tag, strings.Join(has[name], " and "))}
		}
	}
	return nil
}

func (tr trial) dryRunDir() string { return filepath.Join(tr.scratch, "upgrade") }

// futureConfigFile is the kubelet's configuration as the new kubeadm will write it.
func (tr trial) futureConfigFile() string { return filepath.Join(tr.dryRunDir(), configFile) }

// kubeadm runs its checks of the host, and leaves futureConfigFile.
func (tr trial) kubeadm(ctx context.Context, k kubelet) error {
	const untried = "kubeadm's checks and the kubelet's future configuration (%s)"
	if err := os.MkdirAll(tr.dryRunDir(), 0o700); err != nil {
		return fmt.Errorf(untried, err)
	}
	env := []string{"KUBEADM_UPGRADE_DRYRUN_DIR=" + tr.dryRunDir(), "PATH=" + filepath.Dir(k.binary) + ":" + os.Getenv("PATH")}
	options := kubeadmOptions(tr.task, []string{"control-plane", "addon", "post-upgrade"}, nil)
	before := tr.kubeadmFolders()
	output, err := tr.run(ctx, env, append([]string{tr.binary("kubeadm"), "upgrade", "node", "--dry-run"}, options...)...)
	tr.collect(slices.DeleteFunc(tr.kubeadmFolders(), func(dir string) bool { return slices.Contains(before, dir) }))
	if err == nil {
		if _, err := os.Stat(tr.futureConfigFile()); err != nil {
			return errors.New("the kubelet's future configuration (kubeadm's dry run has left none)")
		}
		return nil
	}
	refused := slices.DeleteFunc(complaintsIn(output), func(c string) bool { return !kubeadmRefusal.MatchString(c) })
	if len(refused) == 0 {
		return fmt.Errorf(untried, reasonFor(output, err))
	}
	why := strings.Join(refused[:min(len(refused), 2)], " ")
	if strings.HasPrefix(why, "[ERROR ") {
		why += "; a check of kubeadm's can be named in spec.kubeadm.ignorePreflightErrors"
	}
	return refusal{fmt.Errorf("kubeadm %s refuses this node: %s", tr.task.Version, why)}
}

func (tr trial) kubeadmFolders() []string {
	dirs, _ := filepath.Glob(filepath.Join(tr.kubeadmTemp, "kubeadm-*")) // The pattern is valid.
	return dirs
}

// collect takes the configuration from the folders that a dry run has made, and clears them away, as a refused node is tried again and again.
func (tr trial) collect(dirs []string) {
	for _, dir := range dirs {
		if !strings.HasPrefix(filepath.Base(dir), "kubeadm-upgrade-dryrun") {
			_ = os.Remove(dir) // A backup that is not empty is that of a real run.
			continue
		}
		_ = copyFile(tr.futureConfigFile(), filepath.Join(dir, configFile)) // The caller misses it.
		_ = os.RemoveAll(dir)
	}
}
