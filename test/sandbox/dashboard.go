package sandbox

import (
	"bufio"
	"context"
	"fmt"
	"strings"
)

// Dashboard runs "stm dashboard" until stop is called, and returns the address that it prints.
func (s *Sandbox) Dashboard(ctx context.Context, args ...string) (address string, stop func(), err error) {
	var stderr strings.Builder
	ctx, cancel := context.WithCancel(ctx)
	cmd := s.Command(ctx, "stm", append([]string{"dashboard"}, args...)...)
	cmd.Stderr = &stderr
	stop = func() {
		cancel()
		_ = cmd.Wait() // It is killed.
	}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		address, err = bufio.NewReader(out).ReadString('\n')
	}
	if err != nil {
		stop()
		return "", nil, fmt.Errorf("start the dashboard: %w\n%s", err, stderr.String())
	}
	return strings.TrimSpace(address), stop, nil
}
