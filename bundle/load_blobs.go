package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
)

// checkConcurrency is low, as with every processor hashing each answer of the registry would wait for its turn.
const checkConcurrency = 2

// contentLoad is what is left to do in one registry before the releases and maps, given what it has.
// Each manifest is written as soon as its own blobs are there.
type contentLoad struct {
	*registryLoader
	// The providers hold the task after which a blob or a manifest is in a repository.
	blobProvider, manifestProvider map[place]*task
	// Each phase runs with the tasks that wait for it.
	checks, uploads, refused phase
}

// phase is one step of the progress.
type phase struct {
	queue
	size  int64
	meter *bundleformat.Meter
}

func (p *phase) add(t *task) {
	p.size += t.size
	p.queue.add(t)
}

func (l *registryLoader) loadContent(ctx context.Context) error {
	c := &contentLoad{registryLoader: l, blobProvider: map[place]*task{}, manifestProvider: map[place]*task{}}
	if err := c.compare(ctx); err != nil {
		return err
	}
	if err := c.run(ctx, &c.uploads, "Uploading to "+l.transfer.Location, registry.Concurrency); err != nil {
		return err
	}
	if err := c.run(ctx, &c.refused, "Uploading the blobs that "+l.transfer.Location+" would not mount", registry.Concurrency); err != nil {
		return err
	}
	for _, blob := range l.blobs {
		blob.unread = nil
	}
	return nil
}

// compare does all that needs no upload. The disk and the network work side by side.
func (c *contentLoad) compare(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	check := func() error { return c.run(ctx, &c.checks, "Checking the blobs that need no upload", checkConcurrency) }
	// Where the registry has all releases, next to nothing will be uploaded, so the files need not wait for the inventory.
	early := !c.anyNew
	if early {
		for _, blob := range c.blobs {
			c.addChecks(blob.Descriptor, blob.unread)
		}
		group.Go(check)
	}
	group.Go(func() error {
		byBlob, err := c.inventory(ctx)
		if err != nil {
			return err
		}
		for _, places := range byBlob {
			if unread := c.addBlob(places); !early {
				c.addChecks(places[0].Descriptor, unread)
			}
		}
		if !early {
			group.Go(check)
		}
		return c.addManifests().run(ctx, registry.Concurrency)
	})
	return group.Wait()
}

func (c *contentLoad) run(ctx context.Context, p *phase, step string, workers int) error {
	if p.meter = new(bundleformat.Meter); p.size > 0 && !c.dryRun {
		p.meter = bundleformat.StartMeter(c.onProgress, step, p.size)
	}
	return p.run(ctx, workers)
}

// addBlob sends a blob at most once, and mounts it wherever else it is needed. It returns the files in which that does not read it.
func (c *contentLoad) addBlob(places []*placement) []*Bundle {
	source, unread := places[0], places[0].unread
	var upload *task
	if i := slices.IndexFunc(places, isPresent); i >= 0 {
		source = places[i]
	} else {
		upload = c.upload(&c.uploads, source, c.content(source, ""))
		unread = slices.DeleteFunc(slices.Clone(unread), func(b *Bundle) bool { return b == source.holders[0] })
		c.blobProvider[place{source.path, source.Digest}] = upload
	}
	for _, p := range places {
		if p != source && !p.present && !p.ofBase {
			mount := c.mount(p, source.path)
			mount.needs(upload)
			c.uploads.add(mount)
			c.blobProvider[place{p.path, p.Digest}] = mount
		}
	}
	return unread
}

// addChecks reads the copies that no upload does. A damaged file must fail wherever it is
// loaded, or it would pass here and be transferred on to an empty registry.
func (c *contentLoad) addChecks(blob ocispec.Descriptor, holders []*Bundle) {
	for _, b := range holders {
		if !c.dryRun {
			c.checks.add(&task{size: blob.Size, run: func(ctx context.Context) error { return c.checks.meter.Watch(b.checked(blob))(ctx, oci.Discard) }})
		}
	}
}

// content reads a blob from the nearest place. from is a repository of this registry that has it, or "".
func (c *contentLoad) content(p *placement, from string) oci.Content {
	switch {
	case len(p.holders) == 0 || p.holders[0].remote && from != "":
		return c.client.Blob(from, p.Descriptor)
	case !p.holders[0].remote:
		return p.holders[0].checked(p.Descriptor)
	}
	return func(ctx context.Context, read func(io.Reader) error) error {
		if relay := c.relay.Load(); relay != nil {
			return c.relayed(relay, relay.Blob(p.path, p.Descriptor)(ctx, read))
		}
		if err := p.holders[0].content(p.Descriptor)(ctx, read); err != nil {
			return sourceError{missingAtSource(err, p.Digest)}
		}
		return nil
	}
}

var errRelay = errors.New("the registry that was loaded first has failed")

// relayed gives up a relay that has failed, so that its fault does not become this registry's.
func (c *contentLoad) relayed(relay *registry.Client, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if c.relay.CompareAndSwap(relay, nil) {
		c.warn("cannot copy on from %s (%v), so the rest was downloaded again", relay.Location(), err)
	}
	return errRelay
}

func (c *contentLoad) upload(in *phase, p *placement, content oci.Content) *task {
	t := &task{size: p.Size, group: p.image, run: func(ctx context.Context) error {
		if err := c.push(ctx, p, in.meter.Watch(content)); err != nil {
			return fmt.Errorf("%s: %w", p.owner, err)
		}
		c.record(func(t *Transfer) {
			t.UploadedBlobs, t.UploadedBytes, t.Uploads[p.owner] = t.UploadedBlobs+1, t.UploadedBytes+p.Size, t.Uploads[p.owner]+p.Size
		})
		return nil
	}}
	in.add(t)
	return t
}

func (c *contentLoad) push(ctx context.Context, p *placement, content oci.Content) error {
	if c.dryRun {
		return nil
	}
	if err := c.client.PushBlob(ctx, p.path, p.Descriptor, content); !errors.Is(err, errRelay) {
		return err
	}
	return c.client.PushBlob(ctx, p.path, p.Descriptor, content)
}

// mount leaves a blob that the registry will not mount to a later phase, so that the total of this one holds.
func (c *contentLoad) mount(p *placement, from string) *task {
	t := &task{}
	t.run = func(ctx context.Context) error {
		mounted := c.dryRun || c.client.MountBlob(ctx, p.path, from, p.Descriptor)
		c.record(func(transfer *Transfer) {
			if mounted {
				transfer.MountedBlobs++
			} else {
				c.upload(&c.refused, p, c.content(p, from)).next, t.next = t.next, nil
			}
		})
		return nil
	}
	return t
}

// addManifests returns those that wait for no blob.
func (c *contentLoad) addManifests() *queue {
	var ready queue
	for _, m := range c.manifests {
		t := &task{run: func(ctx context.Context) error { return c.loadManifest(ctx, m) }}
		for _, blob := range m.links.Blobs() {
			t.needs(c.blobProvider[place{m.path, blob.Digest}])
		}
		for _, child := range m.links.Manifests {
			t.needs(c.manifestProvider[place{m.path, child.Digest}])
		}
		c.manifestProvider[m.place()] = t
		ready.add(t)
	}
	return &ready
}
