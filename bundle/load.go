package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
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
		l := &registryLoader{tagWriter: &tagWriter{plan: p, dryRun: o.DryRun, keys: o.Keys}, onProgress: o.OnProgress}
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
	return newPlan(ctx, bundles, o.Keys)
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
	*tagWriter
	client     *registry.Client
	onProgress func(Progress)
}

// maxPasses is for a load whose work is undone as it goes.
const maxPasses = 3

func (l *registryLoader) loadInto(ctx context.Context, target Registry) (err error) {
	l.transfer = Transfer{Location: redact.Address(target.Location), Uploads: map[string]int64{}}
	if l.client, err = registry.New(registry.Options(target), registry.LongRetry); err != nil {
		return err
	}
	l.store, l.transfer.Location = l.client, l.client.Location().String()
	defer l.warnWithheld()
	for pass := 1; ; pass++ {
		lost, err := l.pass(ctx)
		switch {
		case err != nil:
			return err
		case lost == "":
			return l.warnOfMaps(ctx, l.mapInForce)
		case pass == maxPasses:
			return fmt.Errorf("%s keeps losing %s; once no prune or cleanup runs there, load the bundle again", l.transfer.Location, lost)
		}
		l.bare.Clear()
		l.transfer.PresentBlobs = 0
	}
}

// pass names something that has been deleted meanwhile, if anything has.
func (l *registryLoader) pass(ctx context.Context) (lost string, _ error) {
	bundleformat.StartMeter(l.onProgress, "Comparing with "+l.transfer.Location, 0)
	written := l.transfer.WrittenTags
	// This finds a conflict before any write, and a wrong address or password with few requests.
	absent, err := l.absentDocuments(ctx)
	if err != nil {
		return "", err
	}
	l.anyNew = len(absent) > 0
	if err := l.loadContent(ctx); err != nil {
		return "", err
	}
	if err := l.loadDocuments(ctx); err != nil || l.dryRun || l.transfer.WrittenTags == written {
		return "", err
	}
	return l.lost(ctx)
}

// lost is the load's half of what keeps a prune from breaking it: a prune that deletes after this sees the new release.
// In a new mirror it can have nothing to delete.
func (l *registryLoader) lost(ctx context.Context) (string, error) {
	type name struct{ path, reference, owner string }
	var needed []name
	for _, m := range l.manifests {
		needed = append(needed, name{m.path, m.manifest.Digest.String(), m.owner})
		for _, tag := range m.tags {
			if _, refused := l.refusedTags.Load(m.path + ":" + tag.name); !refused {
				needed = append(needed, name{m.path, tag.name, m.owner})
			}
		}
	}
	for _, d := range l.documents {
		needed = append(needed, name{d.path, d.tag, d.owner})
	}
	for _, subject := range l.subjects() {
		for _, a := range l.attached[subject.place()] {
			// A registry may list referrers by itself, and an empty list of signatures is not written.
			if len(a.links.Layers) > 0 {
				needed = append(needed, name{a.path, a.tag, a.owner})
			}
		}
	}
	needed = slices.DeleteFunc(needed, func(n name) bool { return l.untagged(n.path) && l.untagged(names.ReleasePath) })
	lost, err := parallel.Gather(ctx, registry.Concurrency, needed, func(ctx context.Context, n name) (string, error) {
		found, err := l.tagged(ctx, n.path, n.reference)
		if err != nil || found.Digest != "" {
			return "", err
		}
		return n.owner, nil
	})
	return cmp.Or(lost...), err
}
