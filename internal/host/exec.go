package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// These leave room in a pod's termination message, which holds 4096 bytes, and may have two complaints.
const outputTail, complaintTail = 2000, 1000

// run runs a binary. Its error ends in the tail of the binary's output.
func (h machine) run(ctx context.Context, binary string, args ...string) error {
	return h.runCommand(exec.CommandContext(ctx, binary, args...))
}

func (h machine) runCommand(cmd *exec.Cmd) error {
	var output tail
	cmd.Stdout = io.MultiWriter(&output, h.Log)
	cmd.Stderr = cmd.Stdout
	// A script may leave a process behind that keeps its output open.
	cmd.WaitDelay = 10 * time.Second
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return failure(cmd, err, output)
	}
	return nil
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = lastLines(append(*t, p...), outputTail)
	return len(p), nil
}

// lastLines cuts between lines where it can. Half a line could hold half a secret, which nothing would know to hide.
func lastLines(text []byte, limit int) []byte {
	if over := len(text) - limit; over > 0 {
		return text[over+bytes.IndexByte(text[over:len(text)-1], '\n')+1:]
	}
	return text
}

func failure(cmd *exec.Cmd, err error, output []byte) error {
	line := strings.Join(append([]string{filepath.Base(cmd.Path)}, cmd.Args[1:]...), " ")
	return fmt.Errorf("%s: %w: %s", line, err, bytes.TrimSpace(bytes.ToValidUTF8(output, nil)))
}

// Ask runs a binary for its answer. Its error ends in the tail of the binary's complaint.
func Ask(ctx context.Context, binary string, args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Stderr = &complaint
	answer, err := cmd.Output()
	if err != nil {
		return "", failure(cmd, err, lastLines(complaint.Bytes(), complaintTail))
	}
	return string(bytes.TrimSpace(answer)), nil
}

// UnitProperty asks systemd about a unit.
func UnitProperty(ctx context.Context, unit, property string) (string, error) {
	return Ask(ctx, "systemctl", "show", "--value", "--property="+property, unit)
}
