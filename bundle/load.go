package bundle

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/shturval-updater/shturval-updater/internal/registry"
)

// LoadOptions configures Load.
type LoadOptions struct {
	// To lists the registries to load into, one after another.
	To []Registry
	// Keys must include a signer of every release and map. With none, signatures are copied unchecked.
	Keys Keys
	// OnProgress may be nil.
	OnProgress func(Progress)
}

// LoadResult tells what a load did.
type LoadResult struct {
	// Releases and Maps hold the tags that are now in every registry.
	Releases          []string   `json:"releases"`
	Maps              []string   `json:"maps"`
	SignaturesChecked bool       `json:"signaturesChecked"`
	Registries        []Transfer `json:"registries"`
}

// Transfer tells what a load did in one registry. A blob counts once for each repository that needs it.
type Transfer struct {
	Location      string `json:"location"`
	UploadedBlobs int    `json:"uploadedBlobs"`
	UploadedBytes int64  `json:"uploadedBytes"`
	MountedBlobs  int    `json:"mountedBlobs"`
	PresentBlobs  int    `json:"presentBlobs"`
	WrittenTags   int    `json:"writtenTags"`
	// Warnings names each tag that was left alone because it holds something else.
	Warnings []string `json:"warnings,omitempty"`
}

// Load copies bundles into registries. It sends only what is missing, never deletes, and moves no tag but
// that of a list of signatures. A release appears only once all that it names is there, and the maps
// appear last, so a load that fails or is interrupted offers nothing broken and can simply be repeated.
func Load(ctx context.Context, bundles []*Bundle, o LoadOptions) (*LoadResult, error) {
	if len(bundles) == 0 || len(o.To) == 0 {
		return nil, errors.New("loading needs a bundle and a registry")
	}
	result := &LoadResult{Releases: []string{}, Maps: []string{}, SignaturesChecked: len(o.Keys) > 0}
	for _, b := range bundles {
		if !result.SignaturesChecked {
			break
		}
		if err := b.checkSignatures(ctx, o.Keys); err != nil {
			return nil, err
		}
	}
	p, err := newPlan(bundles)
	if err != nil {
		return nil, err
	}
	loaders, err := connect(ctx, p, o)
	defer func() {
		for _, l := range loaders {
			l.client.Close()
		}
	}()
	if err != nil {
		return nil, err
	}
	for _, l := range loaders {
		if err := l.load(ctx); err != nil {
			return nil, err
		}
		result.Registries = append(result.Registries, l.transfer)
	}
	for _, d := range p.documents {
		if d.release != nil {
			result.Releases = append(result.Releases, d.tag)
		} else {
			result.Maps = append(result.Maps, d.tag)
		}
	}
	return result, nil
}

// connect looks for conflicts in every registry before any is written to.
func connect(ctx context.Context, p *plan, o LoadOptions) ([]*registryLoader, error) {
	var loaders []*registryLoader
	for _, target := range o.To {
		client, err := target.client(true)
		if err != nil {
			return loaders, err
		}
		l := &registryLoader{plan: p, client: client, onProgress: o.OnProgress, transfer: Transfer{Location: client.Location().String()}}
		loaders = append(loaders, l)
		err = each(ctx, registry.Concurrency, p.documents, func(ctx context.Context, d *plannedDocument) error {
			_, err := l.holds(ctx, d)
			return err
		})
		if err != nil {
			return loaders, err
		}
	}
	return loaders, nil
}

// registryLoader carries out a plan in one registry.
type registryLoader struct {
	*plan
	client     *registry.Client
	onProgress func(Progress)

	mu       sync.Mutex
	transfer Transfer
}

func (l *registryLoader) load(ctx context.Context) error {
	for _, step := range []func(context.Context) error{l.loadBlobs, l.loadManifests, l.loadDocuments} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	slices.Sort(l.transfer.Warnings)
	return nil
}

func (l *registryLoader) record(change func(*Transfer)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.transfer)
}
