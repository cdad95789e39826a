package bundle

import (
	"context"
	"fmt"
	"slices"

	"github.com/shturval-updater/shturval-updater/internal/names"
	"github.com/shturval-updater/shturval-updater/internal/registry"
)

// placement is a blob in one repository.
type placement struct {
	*plannedBlob
	need
	present bool
	// ofBase marks a repository that does not need the blob, but where the base of a delta has it.
	ofBase bool
}

// survey asks for every blob in every repository, and groups the answers by blob.
// A tag or a manifest proves nothing about what lies below it.
func (l *registryLoader) survey(ctx context.Context) ([][]*placement, error) {
	byBlob := make([][]*placement, len(l.blobs))
	for i, blob := range l.blobs {
		for _, need := range blob.needs {
			byBlob[i] = append(byBlob[i], &placement{plannedBlob: blob, need: need})
		}
		if blob.delta == nil {
			continue
		}
		if path := blob.delta.delta.leavesOut(blob.Digest); !slices.ContainsFunc(blob.needs, func(n need) bool { return n.path == path }) {
			byBlob[i] = append(byBlob[i], &placement{plannedBlob: blob, need: need{path, blob.needs[0].owner}, ofBase: true})
		}
	}
	err := each(ctx, registry.Concurrency, slices.Concat(byBlob...), func(ctx context.Context, p *placement) (err error) {
		if p.present, err = l.client.HasBlob(ctx, p.path, p.Descriptor); err != nil {
			return fmt.Errorf("look for %s: %w", p.owner, err)
		}
		if p.present && !p.ofBase {
			l.record(func(t *Transfer) { t.PresentBlobs++ })
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return byBlob, l.checkBase(ctx, byBlob)
}

func isPresent(p *placement) bool { return p.present }

// checkBase fails if a delta leaves out a blob that neither the registry nor another bundle has.
func (l *registryLoader) checkBase(ctx context.Context, byBlob [][]*placement) error {
	i := slices.IndexFunc(byBlob, func(places []*placement) bool {
		return len(places[0].holders) == 0 && !slices.ContainsFunc(places, isPresent)
	})
	if i < 0 {
		return nil
	}
	lacking, where := byBlob[i][0], l.transfer.Location
	base := lacking.delta.delta
	current, err := l.tagged(ctx, names.ReleasePath, base.Version)
	if err != nil {
		return err
	}
	const otherwise = "or download again without --since"
	cause := fmt.Sprintf("%s has lost its blob %s, which %s needs; load that release's bundle again, %s", where, lacking.Digest, lacking.owner, otherwise)
	if current.Digest == "" {
		cause = fmt.Sprintf("%s lacks that release; load its bundle first, %s", where, otherwise)
	} else if current.Digest != base.Digest {
		cause = fmt.Sprintf("%s has another release of that version; download again without --since", where)
	}
	return registry.Errorf(ErrIncomplete, "%s leaves out what release %s has, and %s", lacking.delta.name, base.Version, cause)
}
