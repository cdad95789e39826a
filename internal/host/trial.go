package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

const trialTimeout = 2 * time.Minute

// inHostMounts runs a binary as the host's systemd would. Under a mere chroot, /proc/mounts shows no cgroups.
var inHostMounts = []string{"nsenter", "--target=1", "--mount", "--root", "--wd", "--"}

// trial runs the new binaries on this node's own settings, each only so far that it changes nothing.
type trial struct {
	task hosttask.Task
	// binaries holds the staged binaries, and scratch all that they write.
	binaries, scratch string
	// kubeadmTemp takes the dry runs of kubeadm 1.34 and before, whatever they are told.
	kubeadmTemp string
	// enter comes before each command line.
	enter []string
}

// refusal is a new binary's verdict. Any other error of a trial means that it could not be made.
type refusal struct{ error }

// tryBinaries fails only for a refusal, and tells message what it could not try.
func (h machine) tryBinaries(ctx context.Context, t hosttask.Task, k kubelet, logins credentials.Store, message io.Writer) error {
	tr := trial{task: t, binaries: h.staged(t.Programs), scratch: filepath.Join(h.Dir, "trial"), kubeadmTemp: "/etc/kubernetes/tmp", enter: inHostMounts}
	if err := errors.Join(os.RemoveAll(tr.scratch), os.Mkdir(tr.scratch, 0o700)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(tr.scratch) }()
	var outcomes []error
	controlPlane := controlPlaneBehind(t.Version)
	if controlPlane || !t.KeepKubelet {
		outcomes = append(outcomes, tr.images(ctx), tr.kubeadm(ctx, k))
	}
	if !t.KeepKubelet {
		outcomes = append(append(outcomes, tr.runningKubelet(ctx, k)...), tr.subordinateIDs(ctx))
	}
	if controlPlane {
		outcomes = append(outcomes, tr.runningControlPlane(ctx, logins)...)
	}
	return verdict(outcomes, io.MultiWriter(h.Log, message))
}

func verdict(outcomes []error, message io.Writer) error {
	var refused, untried []string
	for _, err := range outcomes {
		if _, is := errors.AsType[refusal](err); is {
			refused = append(refused, err.Error())
		} else if err != nil {
			untried = append(untried, err.Error())
		}
	}
	if len(refused) > 0 {
		return fmt.Errorf("%s; if the release's own host changes fix that, waive the check BinaryTrial", strings.Join(refused, "; "))
	}
	if len(untried) > 0 {
		fmt.Fprintln(message, hosttask.NotTried+strings.Join(untried, "; "))
	}
	return nil
}

// run gives the binary none of the pod's environment, which holds the registry's password.
func (tr trial) run(ctx context.Context, env []string, command ...string) (output string, err error) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	command = slices.Concat(tr.enter, command)
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.WaitDelay = append([]string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + tr.scratch}, env...), time.Second
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (tr trial) binary(name string) string { return filepath.Join(tr.binaries, name) }

// reasonFor words a failure without the binary's arguments and output.
func reasonFor(output string, err error) string {
	if complaints := complaintsIn(output); len(complaints) > 0 {
		return complaints[0]
	}
	return err.Error()
}
