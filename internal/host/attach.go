package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

const (
	// unitName is the same for every task, so systemd itself refuses two at a time.
	unitName = "shturval-update-host.service"
	// unitCommand is the subcommand of "updater host" that the unit runs.
	unitCommand = "unit"

	defaultDir = "/var/lib/shturval-update"
	// rebootMark asks for a reboot, and is gone after one.
	rebootMark    = "/run/shturval-update-reboot"
	rebootTimeout = 20 * time.Minute
	// shortcut lets a person type "updater host status".
	shortcut = "/usr/local/sbin/updater"
	logFile  = "task.log"
	unitPoll = 500 * time.Millisecond
)

// machine is the host whose root is this process's root.
type machine struct {
	// Dir holds staged binaries, the updater's copy of itself, and the latest task and result.
	Dir string
	// Log takes the output of the binaries that are run.
	Log io.Writer
	// Poll is the time between two checks of a kubelet that has just started.
	Poll time.Duration
}

// result is what the unit leaves for the pod.
type result struct {
	Attempt string    `json:"attempt"`
	Error   string    `json:"error,omitempty"`
	Ended   time.Time `json:"ended"`
}

// Run does a task, or waits for the same attempt if an earlier pod has started it.
// self is the updater's own binary, which the host's systemd will run. message takes the task's answer, if it has one.
func (h machine) Run(ctx context.Context, t hosttask.Task, self io.Reader, message io.Writer) error {
	if err := os.MkdirAll(h.Dir, 0o700); err != nil {
		return err
	}
	switch t.Action {
	case hosttask.Prepare:
		return h.prepare(ctx, t, message)
	case hosttask.Snapshot:
		return h.snapshot(ctx, t, message)
	}
	if done, err := h.conclude(ctx, t); done || err != nil {
		return err
	}
	// Images may have been collected since the node was prepared, and the node may have joined later.
	if err := h.prepare(ctx, t, message); err != nil {
		return err
	}
	if err := h.start(ctx, t, self); err != nil {
		return err
	}
	if done, err := h.conclude(ctx, t); done || err != nil {
		return err
	}
	return errNoResult
}

var errNoResult = fmt.Errorf("the task ended without a result; on the node, see: journalctl -u %s", unitName)

// conclude is await, and then the reboot that the task has asked for. The pod ends with the host, and its successor finds nothing left to do.
func (h machine) conclude(ctx context.Context, t hosttask.Task) (done bool, err error) {
	if done, err = h.await(ctx, t); !done || err != nil {
		return done, err
	}
	if _, err := os.Stat(rebootMark); !t.Reboot || errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if err := h.run(ctx, "systemctl", "reboot", "--no-block"); err != nil {
		return true, err
	}
	time.Sleep(rebootTimeout)
	return true, fmt.Errorf("the host has not begun to reboot after %s; reboot it by hand", rebootTimeout)
}

// await waits until no task runs, and returns the result of this attempt if there is one.
func (h machine) await(ctx context.Context, t hosttask.Task) (done bool, err error) {
	for {
		if running, err := unitRuns(ctx); err != nil {
			return false, err
		} else if !running {
			break
		}
		if err := parallel.Sleep(ctx, unitPoll); err != nil {
			return false, err
		}
	}
	var r result
	switch err := h.read("result.json", &r); {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil || r.Attempt != t.Attempt:
		return false, err
	case r.Error != "":
		return true, errors.New(r.Error)
	default:
		return true, nil
	}
}

// unitRuns counts the unit that judges the kubelet after a reboot, as that can still turn the result.
func unitRuns(ctx context.Context) (bool, error) {
	for _, unit := range []string{unitName, bootUnit} {
		if state, err := UnitProperty(ctx, unit, "ActiveState"); err != nil || state != "inactive" && state != "failed" {
			return true, err
		}
	}
	return false, nil
}

func (h machine) binary() string { return filepath.Join(h.Dir, "updater") }

func (h machine) start(ctx context.Context, t hosttask.Task, self io.Reader) error {
	if err := copyBinary(h.binary(), self); err != nil {
		return err
	}
	_ = os.Symlink(h.binary(), shortcut) // The name may be taken, or the folder read-only. The full path works all the same.
	// The task goes in a file, as systemd would expand "$" and "%" in arguments.
	if err := errors.Join(h.write("task.json", t), os.RemoveAll(filepath.Join(h.Dir, untoldMark))); err != nil {
		return err
	}
	return h.startUnit(ctx)
}

func (h machine) startUnit(ctx context.Context) error {
	if err := errors.Join(os.RemoveAll(filepath.Join(h.Dir, "result.json")), os.WriteFile(filepath.Join(h.Dir, logFile), nil, 0o600)); err != nil {
		return err
	}
	// SELinux does not let systemd itself execute a file under /var/lib.
	return h.run(ctx, "systemd-run", "--unit="+unitName, "--collect", "--quiet", "--description=Shturval node update",
		"/usr/bin/env", h.binary(), "host", unitCommand)
}

// runUnit does the task that Run has left for the systemd unit, and leaves the result.
func (h machine) runUnit(ctx context.Context) error {
	var t hosttask.Task
	if err := h.read("task.json", &t); err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(h.Dir, logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	h.Log = io.MultiWriter(h.Log, bestEffort{log})
	if err = h.apply(ctx, t); err == nil && t.Reboot {
		err = os.WriteFile(rebootMark, nil, 0o600)
	}
	r := result{Attempt: t.Attempt, Ended: time.Now()}
	if err != nil {
		r.Error = err.Error()
	}
	return errors.Join(err, h.write("result.json", r))
}

// bestEffort keeps a full disk from cutting kubeadm's output off, which would end it halfway.
type bestEffort struct{ io.Writer }

func (w bestEffort) Write(p []byte) (int, error) {
	_, _ = w.Writer.Write(p)
	return len(p), nil
}
