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

// outputTail leaves room in a pod's termination message, which holds 4096 bytes.
const outputTail = 2000

// run runs a program. Its error ends in the tail of the program's output.
func (h Host) run(ctx context.Context, program string, args ...string) error {
	return h.runCommand(exec.CommandContext(ctx, program, args...))
}

func (h Host) runCommand(cmd *exec.Cmd) error {
	var output tail
	cmd.Stdout = io.MultiWriter(&output, h.Log)
	cmd.Stderr = cmd.Stdout
	// A script may leave a process behind that keeps its output open.
	cmd.WaitDelay = 10 * time.Second
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		line := strings.Join(append([]string{filepath.Base(cmd.Path)}, cmd.Args[1:]...), " ")
		return fmt.Errorf("%s: %w: %s", line, err, bytes.TrimSpace(bytes.ToValidUTF8(output, nil)))
	}
	return nil
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	if over := len(*t) - outputTail; over > 0 {
		// Half a line could hold half a secret, which nothing would know to hide.
		*t = (*t)[over+bytes.IndexByte((*t)[over:len(*t)-1], '\n')+1:]
	}
	return len(p), nil
}

// ask runs a program for its answer.
func ask(ctx context.Context, program string, args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &complaint
	answer, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, bytes.TrimSpace(complaint.Bytes()))
	}
	return string(bytes.TrimSpace(answer)), nil
}

func unitProperty(ctx context.Context, unit, property string) (string, error) {
	return ask(ctx, "systemctl", "show", "--value", "--property="+property, unit)
}
