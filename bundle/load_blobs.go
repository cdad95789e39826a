package bundle

import (
	"context"
	"fmt"
	"slices"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/registry"
)

// placement is a blob in one repository.
type placement struct {
	*plannedBlob
	path    string
	present bool
	// from is the repository to mount the blob from.
	from string
}

// blobCopy is a blob in one bundle.
type blobCopy struct {
	*plannedBlob
	bundle *Bundle
}

// blobWork is what is left to do, given what a registry has.
type blobWork struct {
	uploads, mounts []*placement
	// unread holds the copies that no upload reads, and so checks. A damaged file must fail
	// wherever it is loaded, or it would pass here and be carried on to an empty registry.
	unread []blobCopy
}

func (l *registryLoader) loadBlobs(ctx context.Context) error {
	startMeter(l.onProgress, "Comparing with "+l.transfer.Location, 0)
	placements, err := l.survey(ctx)
	if err != nil {
		return err
	}
	work := divide(placements)
	if err := l.checkUnread(ctx, work.unread); err != nil {
		return err
	}
	if err := l.upload(ctx, "Uploading to "+l.transfer.Location, work.uploads); err != nil {
		return err
	}
	var refused []*placement
	err = each(ctx, registry.Concurrency, work.mounts, func(ctx context.Context, p *placement) error {
		mounted := l.client.MountBlob(ctx, p.path, p.from, p.Descriptor)
		l.record(func(t *Transfer) {
			if mounted {
				t.MountedBlobs++
			} else {
				refused = append(refused, p)
			}
		})
		return nil
	})
	if err != nil {
		return err
	}
	return l.upload(ctx, "Uploading the blobs that "+l.transfer.Location+" would not mount", refused)
}

// survey asks for every blob in every repository. A tag or a manifest proves nothing about what lies below it.
func (l *registryLoader) survey(ctx context.Context) ([][]*placement, error) {
	byBlob := make([][]*placement, len(l.blobs))
	for i, blob := range l.blobs {
		for _, path := range blob.paths {
			byBlob[i] = append(byBlob[i], &placement{plannedBlob: blob, path: path})
		}
	}
	return byBlob, each(ctx, registry.Concurrency, slices.Concat(byBlob...), func(ctx context.Context, p *placement) (err error) {
		if p.present, err = l.client.HasBlob(ctx, p.path, p.Descriptor); err != nil {
			return fmt.Errorf("look into %s: %w", p.path, err)
		}
		if p.present {
			l.record(func(t *Transfer) { t.PresentBlobs++ })
		}
		return nil
	})
}

func divide(byBlob [][]*placement) blobWork {
	var work blobWork
	for _, places := range byBlob {
		source, holders := places[0], places[0].holders
		if i := slices.IndexFunc(places, func(p *placement) bool { return p.present }); i >= 0 {
			source = places[i]
		} else {
			work.uploads, holders = append(work.uploads, source), holders[1:]
		}
		for _, p := range places {
			if p != source && !p.present {
				p.from = source.path
				work.mounts = append(work.mounts, p)
			}
		}
		for _, holder := range holders {
			if holder.inFile {
				work.unread = append(work.unread, blobCopy{source.plannedBlob, holder})
			}
		}
	}
	return work
}

func (l *registryLoader) checkUnread(ctx context.Context, copies []blobCopy) error {
	var size int64
	for _, c := range copies {
		size += c.Size
	}
	if size == 0 {
		return nil
	}
	meter := startMeter(l.onProgress, "Checking the blobs that need no upload", size)
	return each(ctx, localConcurrency, copies, func(ctx context.Context, c blobCopy) error {
		return meter.watch(c.bundle.checked(c.Descriptor))(ctx, oci.Discard)
	})
}

func (l *registryLoader) upload(ctx context.Context, step string, uploads []*placement) error {
	if len(uploads) == 0 {
		return nil
	}
	var size int64
	for _, p := range uploads {
		size += p.Size
	}
	meter := startMeter(l.onProgress, step, size)
	return each(ctx, registry.Concurrency, uploads, func(ctx context.Context, p *placement) error {
		if err := l.client.PushBlob(ctx, p.path, p.Descriptor, meter.watch(p.holders[0].checked(p.Descriptor))); err != nil {
			return err
		}
		l.record(func(t *Transfer) { t.UploadedBlobs, t.UploadedBytes = t.UploadedBlobs+1, t.UploadedBytes+p.Size })
		return nil
	})
}
