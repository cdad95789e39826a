package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
)

// LoadOptions configures Load.
type LoadOptions struct {
	// To lists the registries to load into, one after another.
	To []Registry
	// Keys must include a signer of every release and map. With none, signatures are copied unchecked.
	Keys Keys
	// DryRun writes nothing, and reports what a load would do if the registries mount blobs.
	DryRun bool
	// OnProgress may be nil.
	OnProgress func(Progress)
}

// LoadResult tells what a load did.
type LoadResult struct {
	// Releases and Maps hold the tags that are now in every registry whose Error is empty.
	Releases          []string   `json:"releases"`
	Maps              []string   `json:"maps"`
	SignaturesChecked bool       `json:"signaturesChecked"`
	DryRun            bool       `json:"dryRun,omitempty"`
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
	// Uploads gives the uploaded bytes by image, chart, release or map. A shared blob counts for one of them.
	Uploads map[string]int64 `json:"uploads,omitempty"`
	// Warnings names each tag that was left alone or could not be written.
	Warnings []string `json:"warnings,omitempty"`
	// Error says why the load into this registry failed.
	Error string `json:"error,omitempty"`
}

// Load copies bundles into registries. It sends only what is missing, never deletes, and moves no tag but
// that of a list of signatures. A release appears only once all that it names is there, and the maps
// appear last, so a load that fails or is interrupted offers nothing broken and can simply be repeated.
//
// A registry that fails does not stop the others: Load then returns both the result and the errors of those
// that failed. A fault in the bundles stops all, and there is no result.
func Load(ctx context.Context, bundles []*Bundle, o LoadOptions) (*LoadResult, error) {
	p, err := planLoad(ctx, bundles, o)
	if err != nil {
		return nil, diagnose(ctx, err, o.OnProgress)
	}
	result := p.newResult(o)
	var failures []error
	for _, target := range o.To {
		l := &registryLoader{plan: p, dryRun: o.DryRun, onProgress: o.OnProgress}
		err := l.loadInto(ctx, target)
		if l.client != nil {
			defer l.client.Close()
		}
		switch {
		case errors.As(err, new(sourceError)), errors.As(err, new(fileError)), ctx.Err() != nil:
			return nil, diagnose(ctx, cmp.Or(err, ctx.Err()), o.OnProgress)
		case err != nil:
			l.transfer.Error, failures = err.Error(), append(failures, err)
		case p.relay.Load() == nil && !o.DryRun:
			// This client gives up soon, as the source is still there.
			if relay, err := registry.New(registry.Options(target)); err == nil {
				defer relay.Close()
				p.relay.Store(relay)
			}
		}
		slices.Sort(l.transfer.Warnings)
		result.Registries = append(result.Registries, l.transfer)
	}
	return result, errors.Join(failures...)
}

// sourceError is a failure of the registry that a bundle is downloaded from, which no other target would fix.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

func planLoad(ctx context.Context, bundles []*Bundle, o LoadOptions) (*plan, error) {
	if len(bundles) == 0 || len(o.To) == 0 {
		return nil, errors.New("loading needs a bundle and a registry")
	}
	for _, b := range bundles {
		if len(o.Keys) == 0 {
			break
		}
		if err := b.checkSignatures(ctx, o.Keys); err != nil {
			return nil, err
		}
	}
	return newPlan(bundles)
}

func (p *plan) newResult(o LoadOptions) *LoadResult {
	result := &LoadResult{Releases: []string{}, Maps: []string{}, SignaturesChecked: len(o.Keys) > 0, DryRun: o.DryRun}
	for _, d := range p.documents {
		if d.release != nil {
			result.Releases = append(result.Releases, d.tag)
		} else {
			result.Maps = append(result.Maps, d.tag)
		}
	}
	return result
}

// registryLoader carries out a plan in one registry.
type registryLoader struct {
	*plan
	client     *registry.Client
	dryRun     bool
	onProgress func(Progress)
	// anyNew is true if the registry lacks a release or a map, and bare tells of repositories whether they have no tags.
	anyNew atomic.Bool
	bare   sync.Map

	mu       sync.Mutex
	transfer Transfer
}

func (l *registryLoader) loadInto(ctx context.Context, target Registry) (err error) {
	l.transfer = Transfer{Location: redact.Address(target.Location), Uploads: map[string]int64{}}
	if l.client, err = registry.New(registry.Options(target), registry.LongRetry); err != nil {
		return err
	}
	l.transfer.Location = l.client.Location().String()
	bundleformat.StartMeter(l.onProgress, "Comparing with "+l.transfer.Location, 0)
	// This finds a conflict before any write, and a wrong address or password with few requests.
	err = parallel.Each(ctx, registry.Concurrency, l.documents, func(ctx context.Context, d *plannedDocument) error {
		present, err := l.holds(ctx, d)
		l.anyNew.CompareAndSwap(false, !present)
		return err
	})
	if err != nil {
		return err
	}
	if err := l.loadContent(ctx); err != nil {
		return err
	}
	return l.loadDocuments(ctx)
}

func (l *registryLoader) record(change func(*Transfer)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.transfer)
}

func (l *registryLoader) warn(format string, args ...any) {
	l.record(func(t *Transfer) { t.Warnings = append(t.Warnings, fmt.Sprintf(format, args...)) })
}
