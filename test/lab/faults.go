//go:build e2e && linux

package lab

import (
	"context"
	"os"
	"strconv"
	"strings"
)

// StopMirror kills the registry. Its contents stay.
func (l *Lab) StopMirror(ctx context.Context) error {
	_, err := l.script(ctx, "stop_mirror")
	return err
}

// StartMirror undoes StopMirror.
func (l *Lab) StartMirror(ctx context.Context) error {
	_, err := l.script(ctx, "start_mirror")
	return err
}

// Init returns the systemd of node n. Killing it ends all that runs there at once, and the node boots again.
func (l *Lab) Init(ctx context.Context, n int) (*os.Process, error) {
	out, err := l.script(ctx, "init_of", strconv.Itoa(n))
	if err != nil {
		return nil, err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(out))
	if err != nil {
		return nil, err
	}
	return os.FindProcess(pid)
}

// FileOn returns the path at which this process sees a file of node n, outside /var and /run.
func (l *Lab) FileOn(n int, file string) string {
	return l.Path("nodes", strconv.Itoa(n), "rootfs", file)
}
