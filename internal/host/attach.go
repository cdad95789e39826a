package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/atomicfile"
)

const (
	// unitName is the same for every task, so systemd itself refuses two at a time.
	unitName = "shturval-update-host.service"
	// unitCommand is the subcommand of "updater host" that the unit runs.
	unitCommand = "unit"

	defaultDir = "/var/lib/shturval-update"
	// rebootMark asks for a reboot, and is gone after one.
	rebootMark     = "/run/shturval-update-reboot"
	rebootPatience = 20 * time.Minute
	// shortcut lets a person type "updater host status".
	shortcut = "/usr/local/sbin/updater"
	logFile  = "task.log"
	unitPoll = 500 * time.Millisecond
)

// Host is the machine whose root is this process's root.
type Host struct {
	// Dir holds staged programs, the updater's copy of itself, and the latest task and result.
	Dir string
	// Log takes the output of the programs that are run.
	Log io.Writer
}

// result is what the unit leaves for the pod.
type result struct {
	Attempt string    `json:"attempt"`
	Error   string    `json:"error,omitempty"`
	Ended   time.Time `json:"ended"`
}

// Run does a task, or waits for the same attempt if an earlier pod has started it.
// self is the updater's own program, which the host's systemd will run. message takes the task's answer, if it has one.
func (h Host) Run(ctx context.Context, t Task, self io.Reader, message io.Writer) error {
	if err := os.MkdirAll(h.Dir, 0o700); err != nil {
		return err
	}
	switch t.Action {
	case Prepare:
		return h.prepare(ctx, t)
	case Snapshot:
		return h.snapshot(ctx, t, message)
	}
	if done, err := h.conclude(ctx, t); done || err != nil {
		return err
	}
	// Images may have been collected since the node was prepared, and the node may have joined later.
	if err := h.prepare(ctx, t); err != nil {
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
func (h Host) conclude(ctx context.Context, t Task) (done bool, err error) {
	if done, err = h.await(ctx, t); !done || err != nil {
		return done, err
	}
	if _, err := os.Stat(rebootMark); !t.Reboot || errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if err := h.run(ctx, "systemctl", "reboot", "--no-block"); err != nil {
		return true, err
	}
	time.Sleep(rebootPatience)
	return true, fmt.Errorf("the host has not begun to reboot after %s; reboot it by hand", rebootPatience)
}

// await waits until no task runs, and returns the result of this attempt if there is one.
func (h Host) await(ctx context.Context, t Task) (done bool, err error) {
	for {
		if running, err := unitRuns(ctx); err != nil {
			return false, err
		} else if !running {
			break
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(unitPoll):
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

func unitRuns(ctx context.Context) (bool, error) {
	state, err := UnitProperty(ctx, unitName, "ActiveState")
	return state != "inactive" && state != "failed", err
}

func (h Host) program() string { return filepath.Join(h.Dir, "updater") }

func (h Host) start(ctx context.Context, t Task, self io.Reader) error {
	if err := copyProgram(h.program(), self); err != nil {
		return err
	}
	_ = os.Symlink(h.program(), shortcut) // The name may be taken, or the folder read-only. The full path works all the same.
	// The task goes in a file, as systemd would expand "$" and "%" in arguments.
	if err := errors.Join(h.write("task.json", t), os.RemoveAll(filepath.Join(h.Dir, untoldMark))); err != nil {
		return err
	}
	return h.startUnit(ctx)
}

func (h Host) startUnit(ctx context.Context) error {
	if err := errors.Join(os.RemoveAll(filepath.Join(h.Dir, "result.json")), os.WriteFile(filepath.Join(h.Dir, logFile), nil, 0o600)); err != nil {
		return err
	}
	// SELinux does not let systemd itself execute a file under /var/lib.
	return h.run(ctx, "systemd-run", "--unit="+unitName, "--collect", "--quiet", "--description=Shturval node update",
		"/usr/bin/env", h.program(), "host", unitCommand)
}

// runUnit does the task that Run has left for the systemd unit, and leaves the result.
func (h Host) runUnit(ctx context.Context) error {
	var t Task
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

func (h Host) read(name string, into any) error {
	data, err := os.ReadFile(filepath.Join(h.Dir, name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("read %s in %s: %w", name, h.Dir, err)
	}
	return nil
}

func (h Host) write(name string, value any) error {
	return atomicfile.Write(filepath.Join(h.Dir, name), 0o600, func(f *os.File) error { return json.NewEncoder(f).Encode(value) })
}

func copyProgram(path string, from io.Reader) error {
	if err := atomicfile.Clear(path); err != nil {
		return err
	}
	return atomicfile.Write(path, 0o755, func(f *os.File) error {
		_, err := io.Copy(f, from)
		return err
	})
}
