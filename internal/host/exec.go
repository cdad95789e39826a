package host

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
)

// outputTail leaves room in a pod's termination message, which holds 4096 bytes.
const outputTail = 2000

// run runs a program. Its error ends in the tail of the program's output.
func (h Host) run(ctx context.Context, program string, args ...string) error {
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout = io.MultiWriter(&output, h.Log)
	cmd.Stderr = cmd.Stdout
	if err := cmd.Run(); err != nil {
		tail := output.Bytes()[max(0, output.Len()-outputTail):]
		return fmt.Errorf("%s %s: %w: %s", filepath.Base(program), strings.Join(args, " "), err, bytes.TrimSpace(bytes.ToValidUTF8(tail, nil)))
	}
	return nil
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
