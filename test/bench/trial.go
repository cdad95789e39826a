package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/shturval-updater/shturval-updater/test/bench/launch"
	"github.com/shturval-updater/shturval-updater/test/bench/relay"
)

// sample is what one trial took.
type sample struct {
	// sync is how long the kernel then needed to put the tool's output on the disk.
	time, sync       time.Duration
	sent, received   int64
	requests, writes int
	peak, written    int64
	// kept is the size of a download.
	kept int64
	// littered is set if anything was made in HOME or TMPDIR, even for a moment.
	littered bool
}

// trial is one run of one tool.
type trial struct {
	key
	sample
	binary string
	// target is the relay's address, with the prefix.
	target              string
	dir, home, tmp, out string
	stdout              string
}

// untouched is the time that HOME and TMPDIR keep for as long as no entry comes or goes.
var untouched = time.Unix(1e9, 0)

func (b *bench) newTrial(k key) (*trial, error) {
	dir := filepath.Join(b.work, "trial")
	t := &trial{key: k, binary: b.binaries[k.tool], dir: dir, home: dir + "/home", tmp: dir + "/tmp", out: dir + "/out"}
	err := emptyDir(dir)
	for _, folder := range []string{t.home, t.tmp, t.out} {
		err = errors.Join(err, os.Mkdir(folder, 0o750), os.Chtimes(folder, untouched, untouched))
	}
	return t, err
}

func (t *trial) run(ctx context.Context, args ...string) error {
	return t.runAll(ctx, 1, [][]string{args})
}

func (t *trial) runAll(ctx context.Context, parallel int, arguments [][]string) error {
	// Without the last, skopeo as root would remember blobs from run to run in /var/lib/containers.
	job := launch.Job{Parallel: parallel, Dir: t.home, Env: []string{"HOME=" + t.home, "TMPDIR=" + t.tmp, "XDG_RUNTIME_DIR=" + t.tmp, "_CONTAINERS_ROOTLESS_UID=1"}}
	for _, args := range arguments {
		job.Commands = append(job.Commands, append([]string{t.binary}, args...))
	}
	usage, err := launch.Run(ctx, job)
	t.time += usage.Time
	t.written += usage.Written
	t.peak, t.stdout = max(t.peak, usage.Peak), usage.Stdout
	return err
}

// observe runs the tool through a relay of its own, with nothing left for the disk to do.
func (t *trial) observe(ctx context.Context, r *registry, act func(context.Context) error) error {
	requests, writes, err := r.logged()
	if err != nil {
		return err
	}
	link, err := relay.Start(ctx, r.port.Address(), t.delay)
	if err != nil {
		return err
	}
	t.target = link.Address() + "/" + prefix
	syscall.Sync()
	err = act(ctx)
	ended := time.Now()
	syscall.Sync()
	t.sync = time.Since(ended)
	t.sent, t.received = link.Close()
	if err != nil {
		return err
	}
	t.requests, t.writes, err = r.logged()
	t.requests, t.writes = t.requests-requests, t.writes-writes
	t.littered = touched(t.home) || touched(t.tmp)
	return err
}

func touched(dir string) bool {
	info, err := os.Stat(dir)
	return err != nil || !info.ModTime().Equal(untouched)
}

func (b *bench) measureIdle(ctx context.Context) error {
	var peaks []float64
	for range 5 {
		t, err := b.newTrial(key{tool: stm})
		if err != nil {
			return err
		}
		if err := t.run(ctx, "version"); err != nil {
			return err
		}
		peaks = append(peaks, float64(t.peak))
	}
	b.idle = int64(median(peaks))
	return nil
}
