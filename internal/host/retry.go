package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

// untoldMark is there from a retry until the updater has been told of it, as the shell may go away in between.
const untoldMark = "retried"

func newRetryCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "retry",
		Short: "Run the latest task on this host again, after it has failed or was cut off",
		Long: `Run the latest task on this host again, after it has failed or was cut off. It needs no mirror.

kubeadm needs the API server. If that is down, this first restarts the kubelet and, on a control plane whose upgrade
has stopped halfway, puts back the manifests that kubeadm had saved. Ctrl-C ends only the waiting for the task.`,
		Example: "  sudo updater host retry",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return local(cmd).retry(cmd.Context()) },
	}
}

func (h machine) retry(ctx context.Context) error {
	t, _, state, err := h.latest(ctx)
	switch {
	case err != nil:
		return err
	case state == stateSucceeded:
		fmt.Fprintln(h.Log, "The latest task has succeeded, so it is not run again.")
		if _, err := os.Stat(filepath.Join(h.Dir, untoldMark)); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	case state == stateRunning:
		err = h.follow(ctx, t)
	default:
		err = h.runAgain(ctx, t)
	}
	if err != nil {
		return err
	}
	return h.announce(ctx, t)
}

func (h machine) runAgain(ctx context.Context, t hosttask.Task) error {
	// kubeadm would go down by a minor if it were told to.
	if text, err := os.ReadFile(manifest("kube-apiserver")); err == nil && isNewer(text, t.Version) {
		return fmt.Errorf("the control plane here is past %s by now, so that task is not run again", t.Version)
	}
	if err := h.rescue(ctx, t); err != nil {
		return err
	}
	if t.Action == hosttask.Kubelet {
		if cordoned, err := h.kubectl(ctx, t, "get", "node/"+t.Node, "--output=jsonpath={.spec.unschedulable}"); err != nil {
			return err
		} else if cordoned != "true" {
			return fmt.Errorf("node %s is in service again, and this task needs it drained; let the update take it up, or run: stm node update %[1]s", t.Node)
		}
	}
	if err := errors.Join(os.WriteFile(filepath.Join(h.Dir, untoldMark), nil, 0o600), h.startUnit(ctx)); err != nil {
		return err
	}
	return h.follow(ctx, t)
}

var apiServerTag = regexp.MustCompile(`image: \S*kube-apiserver:(v[0-9.]+)`)

func isNewer(manifest []byte, than string) bool {
	m := apiServerTag.FindSubmatch(manifest)
	if m == nil {
		return false
	}
	has, err := version.ParseGeneric(string(m[1]))
	target, _ := version.ParseGeneric(than)
	return err == nil && target != nil && has.GreaterThan(target)
}

// follow prints the task's output until it ends.
func (h machine) follow(ctx context.Context, t hosttask.Task) error {
	log, err := os.Open(filepath.Join(h.Dir, logFile))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	for running := true; running; time.Sleep(unitPoll) {
		if running, err = unitRuns(ctx); err != nil {
			return err
		}
		if _, err := io.Copy(h.Log, log); err != nil {
			return err
		}
	}
	if done, err := h.await(ctx, t); done || err != nil {
		return err
	}
	return errNoResult
}

// announce has the updater read the task's result again.
func (h machine) announce(ctx context.Context, t hosttask.Task) error {
	err := h.awaitAPIServer(ctx, t)
	if err == nil {
		_, err = h.kubectl(ctx, t, "annotate", "--overwrite", "node/"+t.Node, hosttask.RetriedAnnotation+"="+t.Attempt)
	}
	if err != nil {
		return fmt.Errorf("the task is done, but the updater cannot be told: %s; once the API server answers, run: kubectl annotate node %s %s=%s",
			lastLine(err), t.Node, hosttask.RetriedAnnotation, t.Attempt)
	}
	fmt.Fprintln(h.Log, "The task is done, and the update goes on by itself.")
	return os.RemoveAll(filepath.Join(h.Dir, untoldMark))
}
