package host

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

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
