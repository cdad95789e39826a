package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/base/shell"
)

// lockFailure is how a kubelet ends that has accepted its flags, configuration, drop-ins and feature gates.
// It takes the lock before it touches the container runtime, the cgroups, a port or the API server.
const lockFailure = "unable to acquire file lock"

var (
	environmentFile = regexp.MustCompile(`(?m)^(/.*) \(ignore_errors=\w+\)$`)
	pauseFlagInUse  = regexp.MustCompile(`(?m)^[^#\n]*` + pauseFlag)
)

func (tr trial) runningKubelet(ctx context.Context, k kubelet) []error {
	pid, err := UnitProperty(ctx, "kubelet.service", "MainPID")
	if err != nil {
		return []error{fmt.Errorf("the kubelet (%w)", err)}
	}
	line, err := os.ReadFile(filepath.Join("/proc", pid, "cmdline"))
	if err != nil || len(line) == 0 {
		return []error{errors.New("the kubelet (none is running)")}
	}
	args := strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")[1:]
	return []error{tr.kubelet(ctx, k, args), tr.staticPods(ctx, k, args, kubeadmManifests)}
}

// kubelet believes a failure only if the host's own kubelet passes the same trial.
func (tr trial) kubelet(ctx context.Context, k kubelet, args []string) error {
	future := tr.futureConfig(k, args)
	if refusesPauseFlag(tr.task) && !unitHasPauseFlag(ctx, k) {
		future = withoutFlag(future, pauseFlag)
	}
	output, err := tr.startKubelet(ctx, tr.binary("kubelet"), future)
	if err == nil {
		return nil
	}
	if len(complaintsIn(output)) == 0 {
		return fmt.Errorf("the kubelet (%w)", err)
	}
	if own, err := tr.startKubelet(ctx, k.binary, args); err != nil {
		return fmt.Errorf("the kubelet (the one that runs does not pass either: %s)", reasonFor(own, err))
	}
	return refusal{fmt.Errorf("the kubelet %s would not start on this node: %s; fix that in ConfigMap kube-system/kubelet-config, "+
		"or else in the kubelet's flags or files on the node, and then restart it", tr.task.Version, reasonFor(output, err))}
}

// startKubelet puts its own flags last, where they win. Should a kubelet ever go past the lock, it has no kubeconfig and none of the node's state.
func (tr trial) startKubelet(ctx context.Context, binary string, args []string) (output string, err error) {
	absent := filepath.Join(tr.scratch, "absent")
	output, err = tr.run(ctx, nil, slices.Concat([]string{binary}, args, []string{
		"--cert-dir=" + filepath.Join(tr.scratch, "pki"), "--root-dir=" + filepath.Join(tr.scratch, "root"),
		"--kubeconfig=" + filepath.Join(absent, "kubeconfig"), "--bootstrap-kubeconfig=", "--lock-file=" + filepath.Join(absent, "lock"),
	})...)
	if strings.Contains(output, lockFailure) {
		return output, nil
	}
	return output, cmp.Or(err, errors.New("it has ended without a word"))
}

// futureConfig has the kubelet read what kubeadm's dry run has written, if it reads kubeadm's file at all.
func (tr trial) futureConfig(k kubelet, args []string) []string {
	if _, err := os.Stat(tr.futureConfigFile()); err != nil || filepath.Clean(shell.FlagValue(args, "--config")) != k.file(configFile) {
		return args
	}
	return append(withoutFlag(args, "--config"), "--config="+tr.futureConfigFile())
}

// unitHasPauseFlag looks wherever the flag would stay, which is everywhere but in kubeadm's own file.
func unitHasPauseFlag(ctx context.Context, k kubelet) bool {
	text, _ := UnitProperty(ctx, "kubelet.service", "ExecStart,Environment,EnvironmentFiles") // If it is missed, the kubelet is put back.
	for _, m := range environmentFile.FindAllStringSubmatch(text, -1) {
		if variables, err := os.ReadFile(m[1]); err == nil && m[1] != k.file(flagsFile) {
			text += "\n" + string(variables)
		}
	}
	return pauseFlagInUse.MatchString(text)
}

// withoutFlag drops "--flag=value" and "--flag value".
func withoutFlag(args []string, flag string) (rest []string) {
	for i, arg := range args {
		if arg != flag && !strings.HasPrefix(arg, flag+"=") && (i == 0 || args[i-1] != flag) {
			rest = append(rest, arg)
		}
	}
	return rest
}
