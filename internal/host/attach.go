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
	unitPoll   = 500 * time.Millisecond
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
	Attempt string `json:"attempt"`
	Error   string `json:"error,omitempty"`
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
	if done, err := h.await(ctx, t); done || err != nil {
		return err
	}
	// Images may have been collected since the node was prepared, and the node may have joined later.
	if err := h.prepare(ctx, t); err != nil {
		return err
	}
	if err := h.start(ctx, t, self); err != nil {
		return err
	}
	if done, err := h.await(ctx, t); done || err != nil {
		return err
	}
	return fmt.Errorf("the task ended without a result; on the node, see: journalctl -u %s", unitName)
}

// await waits until no task runs, and returns the result of this attempt if there is one.
func (h Host) await(ctx context.Context, t Task) (done bool, err error) {
	for {
		state, err := unitProperty(ctx, unitName, "ActiveState")
		if err != nil {
			return false, err
		}
		if state == "inactive" || state == "failed" {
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

func (h Host) start(ctx context.Context, t Task, self io.Reader) error {
	program := filepath.Join(h.Dir, "updater")
	if err := copyProgram(program, self); err != nil {
		return err
	}
	// The task goes in a file, as systemd would expand "$" and "%" in arguments.
	if err := h.write("task.json", t); err != nil {
		return err
	}
	// SELinux does not let systemd itself execute a file under /var/lib.
	return h.run(ctx, "systemd-run", "--unit="+unitName, "--collect", "--description=Shturval node update",
		"/usr/bin/env", program, "host", unitCommand)
}

// RunUnit does the task that Run has left for the systemd unit, and leaves the result.
func (h Host) RunUnit(ctx context.Context) error {
	var t Task
	if err := h.read("task.json", &t); err != nil {
		return err
	}
	r := result{Attempt: t.Attempt}
	err := h.apply(ctx, t)
	if err != nil {
		r.Error = err.Error()
	}
	return errors.Join(err, h.write("result.json", r))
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
	return atomicfile.Write(path, 0o755, func(f *os.File) error {
		_, err := io.Copy(f, from)
		return err
	})
}
