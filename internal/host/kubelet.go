package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shturval-updater/shturval-updater/internal/base/atomicfile"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

// The files that kubeadm writes for the kubelet, in kubeadmKubeletDir.
const (
	kubeadmKubeletDir = "/var/lib/kubelet"
	flagsFile         = "kubeadm-flags.env"
	configFile        = "config.yaml"
	instanceFile      = "instance-config.yaml"
)

// kubelet is the one that the host's systemd runs.
type kubelet struct {
	binary string
	// dir holds the files that kubeadm writes for it.
	dir string
}

func (k kubelet) file(name string) string { return filepath.Join(k.dir, name) }

// settings leaves out instanceFile, which only kubeadm reads. Once it has written that, it cannot run without.
func (k kubelet) settings() []string { return []string{k.file(flagsFile), k.file(configFile)} }

// former is the folder with the kubelet and its files as they were before the task.
func (h machine) former(t hosttask.Task) string { return h.staged(t.Programs) + ".former" }

// keepFormer leaves the copies of an earlier run, which may have replaced some of the files since.
func (h machine) keepFormer(t hosttask.Task, k kubelet) error {
	if _, err := os.Stat(h.former(t)); err == nil {
		return nil
	}
	if err := saveAll(h.former(t), append(k.settings(), k.binary)); err != nil {
		return fmt.Errorf("keep the former kubelet: %w", err)
	}
	return nil
}

// updateKubelet has configure write the new kubelet's files, and then starts it.
func (h machine) updateKubelet(ctx context.Context, t hosttask.Task, k kubelet, configure func(context.Context, hosttask.Task) error) error {
	if err := h.keepFormer(t, k); err != nil {
		return err
	}
	if err := configure(ctx, t); err != nil {
		return err
	}
	if err := h.replaceBinaries(ctx, t, k); err != nil {
		return h.putBack(ctx, t, k, err)
	}
	if err := h.restartKubelet(ctx); err != nil {
		return h.putBack(ctx, t, k, h.doesNotStart(ctx, t, err))
	}
	// The new kubelet may need the reboot.
	if t.Reboot {
		h.judgeAfterBoot(ctx)
		return nil
	}
	return h.judgeKubelet(ctx, t, k)
}

func (h machine) replaceBinaries(ctx context.Context, t hosttask.Task, k kubelet) error {
	if refusesPauseFlag(t) {
		if err := removePauseFlag(k.file(flagsFile)); err != nil {
			return fmt.Errorf("remove %s: %w", pauseFlag, err)
		}
	}
	for _, name := range nodeBinaries {
		if err := h.replace(ctx, t, name); err != nil {
			return fmt.Errorf("replace %s: %w", name, err)
		}
	}
	return nil
}

func (h machine) restartKubelet(ctx context.Context) error {
	if err := h.run(ctx, "systemctl", "daemon-reload"); err != nil {
		return err
	}
	return h.run(ctx, "systemctl", "restart", "kubelet.service")
}

// judgeKubelet keeps a new kubelet that stays up. Without a kubelet, a node could not even report that it has none.
func (h machine) judgeKubelet(ctx context.Context, t hosttask.Task, k kubelet) error {
	switch err := h.awaitSteadyKubelet(ctx); {
	case errors.Is(err, errUnsteady):
		return h.putBack(ctx, t, k, h.doesNotStart(ctx, t, err))
	case err != nil:
		return err
	}
	return os.RemoveAll(h.former(t))
}

// doesNotStart adds the kubelet's last complaint.
func (h machine) doesNotStart(ctx context.Context, t hosttask.Task, cause error) error {
	journal, _ := Ask(ctx, "journalctl", "--unit=kubelet.service", "--boot", "--since=-2min", "--output=cat", "--no-pager") // There may be no journal.
	if complaints := complaintsIn(journal); len(complaints) > 0 {
		cause = fmt.Errorf("%w: %s", cause, complaints[len(complaints)-1])
	}
	fmt.Fprintln(h.Log, "The new kubelet does not start, so the former one is put back")
	return fmt.Errorf("the kubelet %s does not start: %w", t.Version, cause)
}

// putBack leaves kubeadm and kubectl on the new version, as they run only when somebody calls them.
func (h machine) putBack(ctx context.Context, t hosttask.Task, k kubelet, cause error) error {
	former := h.former(t)
	err := errors.Join(h.installAll(ctx, former, []string{k.binary}), restoreSettings(former, k))
	_ = h.run(ctx, "systemctl", "reset-failed", "kubelet.service") // If that mattered, the restart tells.
	if err = errors.Join(err, h.restartKubelet(ctx)); err == nil {
		err = h.awaitSteadyKubelet(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w; going back to the former kubelet, in %s, has failed too: %s; see: journalctl -u kubelet", cause, former, strings.TrimSpace(err.Error()))
	}
	// The next run must save the files anew, with whatever has been fixed in them.
	return errors.Join(fmt.Errorf("%w; the former kubelet was put back with its configuration and flags, and runs again", cause), os.RemoveAll(former))
}

func restoreSettings(former string, k kubelet) (failed error) {
	for _, file := range k.settings() {
		text, err := os.ReadFile(filepath.Join(former, filepath.Base(file)))
		if err == nil {
			err = rewrite(file, text)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failed = errors.Join(failed, err)
		}
	}
	return failed
}

const (
	// pauseFlag is one that kubeadm gave every kubelet up to 1.34, and that stops a later one.
	// Only kubeadm 1.35 takes it out, and a node that lags may never run that.
	pauseFlag      = "--pod-infra-container-image"
	pauseFlagMinor = 35
)

var pauseFlagText = regexp.MustCompile(` ?` + pauseFlag + `[= ][^\s"']*`)

func refusesPauseFlag(t hosttask.Task) bool {
	return reaches(t, version.MajorMinor(1, pauseFlagMinor))
}

func removePauseFlag(file string) error {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !pauseFlagText.Match(text) {
		return nil
	} else if err != nil {
		return err
	}
	return rewrite(file, pauseFlagText.ReplaceAll(text, nil))
}

// rewrite keeps the mode of a file that is there, and a link to it.
func rewrite(file string, text []byte) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(file); err == nil {
		mode = info.Mode().Perm()
	}
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	return atomicfile.WriteBytes(file, mode, text)
}
