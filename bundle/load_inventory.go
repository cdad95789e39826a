package bundle

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// placement is a blob in one repository.
type placement struct {
	*plannedBlob
	need
	present bool
	// ofBase marks a repository that does not need the blob, but where the base of a delta has it.
	ofBase bool
}

// inventory asks for every blob in every repository, and groups the answers by blob.
// A tag or a manifest proves nothing about what lies below it.
func (l *registryLoader) inventory(ctx context.Context) ([][]*placement, error) {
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
	if err := l.askForEachBlob(ctx, byBlob); err != nil {
		return nil, err
	}
	if err := l.checkBase(ctx, byBlob); err != nil {
		return nil, err
	}
	return byBlob, l.checkRepositories(ctx)
}

// askForEachBlob spares the registry two kinds of request. Once it has served a blob, the other repositories only need
// a link to it. And in a repository that has no tags yet, a mount costs no more than asking whether it is needed.
func (l *registryLoader) askForEachBlob(ctx context.Context, byBlob [][]*placement) error {
	var first, second []func(context.Context) error
	for _, places := range byBlob {
		first = append(first, func(ctx context.Context) error { return l.ask(ctx, places[0], l.client.HasBlob) })
		for _, p := range places[1:] {
			second = append(second, func(ctx context.Context) error {
				switch {
				case l.untagged(p.path) && len(p.holders) > 0:
					return nil
				case places[0].present:
					return l.ask(ctx, p, l.client.LinksBlob)
				}
				return l.ask(ctx, p, l.client.HasBlob)
			})
		}
	}
	for _, questions := range [][]func(context.Context) error{slices.Concat(l.kubeadmQuestions(), first, l.untaggedQuestions()), second} {
		if err := parallel.Each(ctx, registry.Concurrency, questions, func(ctx context.Context, ask func(context.Context) error) error { return ask(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

func (l *registryLoader) ask(ctx context.Context, p *placement, has func(context.Context, string, ocispec.Descriptor) (bool, error)) (err error) {
	if p.present, err = has(ctx, p.path, p.Descriptor); err != nil {
		return fmt.Errorf("look for %s: %w", p.owner, err)
	}
	if p.present && !p.ofBase {
		l.record(func(t *Transfer) { t.PresentBlobs++ })
	}
	return nil
}

func (l *registryLoader) untaggedQuestions() (questions []func(context.Context) error) {
	for _, path := range l.repositories() {
		questions = append(questions, func(ctx context.Context) error {
			l.bare.Store(path, l.anyNew && l.client.Untagged(ctx, path))
			return nil
		})
	}
	return questions
}

// checkRepositories names all that are missing, where a registry such as ECR creates none on a push.
func (l *registryLoader) checkRepositories(ctx context.Context) error {
	empty := slices.DeleteFunc(l.repositories(), func(path string) bool { return l.dryRun || !l.untagged(path) })
	missing, err := parallel.Gather(ctx, registry.Concurrency, empty, func(ctx context.Context, repository string) (string, error) {
		switch err := l.client.OpenUpload(ctx, repository); {
		case errors.Is(err, ErrNotFound):
			return path.Join(l.client.Location().Prefix, repository), nil
		case errors.Is(err, ErrUnreachable):
			return "", err
		}
		return "", nil // Any other refusal comes again with the upload, which names its image.
	})
	if missing = slices.DeleteFunc(missing, func(name string) bool { return name == "" }); err != nil || len(missing) == 0 {
		return err
	}
	return registry.Errorf(ErrNotFound, "nothing was loaded, as registry %s does not create these repositories on a push: %s; check the address, and create the project or the repositories",
		l.client.Location().Host, strings.Join(missing, ", "))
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
