// Package launch runs commands side by side and measures them. It does so from a small process in between,
// because Linux starts a child's peak memory at that of its parent, and the benchmark's own holds the relay.
package launch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// Argument must make the binary call Serve when it is the only one given.
const Argument = "launch"

// Job is a list of commands, of which Parallel run at once, as under `xargs -P`.
type Job struct {
	Commands [][]string
	Parallel int
	Dir      string
	Env      []string
}

// Usage is what a job took.
type Usage struct {
	Time time.Duration
	// Peak is the largest sum of resident bytes over the processes that ran at once.
	Peak int64
	// Written is the bytes that they wrote to files on disks.
	Written int64
	Stdout  string
}

// Run fails if any command does. The end of ctx kills them all.
func Run(ctx context.Context, job Job) (usage Usage, err error) {
	request, err := json.Marshal(job)
	if err != nil {
		return usage, err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "/proc/self/exe", Argument)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(request), &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	answer, err := cmd.Output()
	if err != nil {
		return usage, fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	err = json.Unmarshal(answer, &usage)
	return usage, err
}

// Serve is the process in between. It reads a Job from stdin and writes its Usage to stdout.
func Serve() error {
	m := &meter{running: map[int]bool{}}
	if err := json.NewDecoder(os.Stdin).Decode(&m.job); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(m.job.Parallel)
	go m.watch(ctx)
	start := time.Now()
	for _, command := range m.job.Commands {
		group.Go(func() error { return m.run(ctx, command) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usage.Time = time.Since(start)
	return json.NewEncoder(os.Stdout).Encode(m.usage)
}

type meter struct {
	job Job

	mu      sync.Mutex
	running map[int]bool
	usage   Usage
}

func (m *meter) run(ctx context.Context, command []string) error {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = m.job.Dir, m.job.Env, &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	m.mu.Lock()
	m.running[cmd.Process.Pid] = true
	m.mu.Unlock()
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, stderr.Bytes()[max(0, stderr.Len()-2000):])
	}
	used := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.running, cmd.Process.Pid)
	m.usage.Peak = max(m.usage.Peak, used.Maxrss<<10)
	m.usage.Written += used.Oublock * 512
	m.usage.Stdout += stdout.String()
	return nil
}

// watch samples the sum. For a single process the kernel's own peak is exact, and no sample exceeds it.
func (m *meter) watch(ctx context.Context) {
	for ticks := time.Tick(25 * time.Millisecond); ctx.Err() == nil && m.job.Parallel > 1; <-ticks {
		var sum int64
		m.mu.Lock()
		for pid := range m.running {
			sum += resident(pid)
		}
		m.usage.Peak = max(m.usage.Peak, sum)
		m.mu.Unlock()
	}
}

// resident is zero for a process that has just ended.
func resident(pid int) int64 {
	var size, pages int64
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	_, _ = fmt.Sscan(string(text), &size, &pages)
	return pages * int64(os.Getpagesize())
}
