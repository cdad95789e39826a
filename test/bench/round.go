package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"
)

// cell is one setting in which the tools are compared.
type cell struct {
	release  *release
	registry string
	delay    time.Duration
}

type key struct {
	cell
	measure, tool string
}

func (c cell) String() string {
	return fmt.Sprintf("%s, distribution %s, %d ms", c.release.name, c.registry, c.delay.Milliseconds())
}

// cells lists those of the small corpora.
func (b *bench) cells() (cells []cell) {
	for _, r := range b.releases {
		for _, major := range b.registries {
			for _, delay := range b.delays {
				if !r.huge {
					cells = append(cells, cell{r, major, delay})
				}
			}
		}
	}
	return cells
}

// hugeCell has the longest delay, at which a tool holds the most in flight.
func (b *bench) hugeCell(r *release) cell {
	return cell{r, b.registries[len(b.registries)-1], b.delays[len(b.delays)-1]}
}

// round gives each tool one turn at each measure. All download from a registry that stm has filled.
func (b *bench) round(ctx context.Context, c cell, tools []string) (err error) {
	source, err := b.startRegistry(ctx, c.registry)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.close()) }()
	filled := false
	for _, tool := range tools {
		switch {
		case !b.wants(load) && !b.wants(reload):
		case tool == stm:
			err, filled = b.loadTwice(ctx, c, tool, source), true
		default:
			err = b.loadIntoNewRegistry(ctx, c, tool)
		}
		if err != nil {
			return err
		}
	}
	if b.wants(serve) && slices.Contains(tools, stm) {
		if err := b.firstPull(ctx, c); err != nil {
			return fmt.Errorf("%s: serve: %w", c, err)
		}
	}
	if !b.wants(download) {
		return nil
	}
	return b.downloads(ctx, c, tools, source, filled)
}

func (b *bench) loadIntoNewRegistry(ctx context.Context, c cell, tool string) error {
	r, err := b.startRegistry(ctx, c.registry)
	if err != nil {
		return err
	}
	return errors.Join(b.loadTwice(ctx, c, tool, r), r.close())
}

func (b *bench) loadTwice(ctx context.Context, c cell, tool string, r *registry) error {
	// These never ask what is there, so they have no second load.
	blind := tool == floor || tool == least
	if blind && !b.wants(load) {
		return nil
	}
	if err := b.record(ctx, key{c, load, tool}, r); err != nil || !b.wants(reload) || blind {
		return err
	}
	return b.record(ctx, key{c, reload, tool}, r)
}

func (b *bench) downloads(ctx context.Context, c cell, tools []string, source *registry, filled bool) error {
	if !filled {
		if _, err := b.try(ctx, key{cell{c.release, c.registry, 0}, load, stm}, source); err != nil {
			return err
		}
	}
	for _, tool := range slices.DeleteFunc(slices.Clone(tools), func(tool string) bool { return tool == least }) {
		if err := b.record(ctx, key{c, download, tool}, source); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) record(ctx context.Context, k key, r *registry) error {
	s, err := b.try(ctx, k, r)
	if err != nil {
		return fmt.Errorf("%s: %s by %s: %w", k.cell, k.measure, k.tool, err)
	}
	if b.wants(k.measure) {
		b.results[k] = append(b.results[k], s)
		log.Printf("%s: %-8s %-6s %6.2f s %5d requests %5.0f MiB peak", k.cell, k.measure, k.tool, seconds(s), s.requests, peak(s))
	}
	return nil
}

func (b *bench) try(ctx context.Context, k key, r *registry) (sample, error) {
	t, err := b.newTrial(k)
	if err != nil {
		return sample{}, err
	}
	act, check := t.load, func() error { return t.checkRegistry(ctx, r) }
	if k.measure == download {
		act, check = t.download, t.checkOutput
	}
	if err := t.observe(ctx, r, act); err != nil {
		return sample{}, err
	}
	if err := check(); err != nil {
		return sample{}, fmt.Errorf("it reported success, but %w", err)
	}
	return t.sample, os.RemoveAll(t.dir)
}
