// Command bench times stm beside oras, crane, skopeo and curl, and prints Markdown. See docs/figures.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/shturval-updater/shturval-updater/test/bench/launch"
	"github.com/shturval-updater/shturval-updater/test/cache"
)

// bench is one whole run.
type bench struct {
	options
	started time.Time
	// work is emptied before and after the run.
	work     string
	binaries map[string]string
	versions []string
	// idle is the peak memory of `stm version`.
	idle     int64
	releases []*release
	results  map[key][]sample
	notes    []string
}

func main() {
	log.SetFlags(0)
	if slices.Equal(os.Args[1:], []string{launch.Argument}) {
		if err := launch.Serve(); err != nil {
			log.Fatal(err)
		}
		return
	}
	if err := start(parseOptions()); err != nil {
		log.Fatal("bench: ", err)
	}
}

func start(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	work, err := cache.Path("bench/run")
	if err != nil {
		return err
	}
	// Two runs at once would spoil each other's figures.
	err = cache.Locked(ctx, work, func() error {
		b := &bench{options: o, started: time.Now(), work: work, binaries: map[string]string{}, results: map[key][]sample{}}
		if err := emptyDir(work); err != nil {
			return err
		}
		err := b.run(ctx)
		// What was measured before a failure is still worth having.
		if len(b.results) > 0 {
			b.report(os.Stdout, err == nil)
		}
		return errors.Join(err, os.RemoveAll(work))
	})
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}

func (b *bench) run(ctx context.Context) error {
	if err := b.findBinaries(ctx); err != nil {
		return err
	}
	if err := b.measureIdle(ctx); err != nil {
		return err
	}
	for _, name := range b.corpora {
		if err := b.prepare(ctx, name); err != nil {
			return fmt.Errorf("corpus %s: %w", name, err)
		}
	}
	for round, longest := 0, time.Duration(0); b.hasTimeFor(round, longest); round++ {
		began := time.Now()
		for _, c := range b.cells() {
			if err := b.round(ctx, c, rotated(b.tools, round)); err != nil {
				return err
			}
		}
		longest = max(longest, time.Since(began))
	}
	return nil
}

func (b *bench) hasTimeFor(round int, longest time.Duration) bool {
	if b.rounds > 0 {
		return round < b.rounds
	}
	return round == 0 || round < len(toolNames) && time.Since(b.started)+longest < b.budget
}

func rotated(names []string, by int) []string {
	by %= len(names)
	return slices.Concat(names[by:], names[:by])
}

func emptyDir(dir string) error {
	return errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o750))
}
