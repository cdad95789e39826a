package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/layouttar"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
)

// Open is OpenAll for paths that must make up one bundle.
func Open(ctx context.Context, paths ...string) (*Bundle, error) {
	bundles, err := OpenAll(ctx, paths...)
	if err != nil {
		return nil, err
	}
	if len(bundles) == 1 {
		return bundles[0], nil
	}
	var found []string
	for _, b := range bundles {
		found, err = append(found, b.name), errors.Join(err, b.Close())
	}
	return nil, errors.Join(fmt.Errorf("there are %d bundles (%s); name one, or its volumes", len(bundles), strings.Join(found, ", ")), err)
}

// OpenAll reads bundles in place. A path is a bundle, one of its volumes, or a folder of those. It checks
// their structure and metadata. Layers and signatures are checked by Verify and Load.
func OpenAll(ctx context.Context, paths ...string) ([]*Bundle, error) {
	files, err := layouttar.OpenVolumes(ctx, paths)
	if err != nil {
		return nil, redact.Error(err, paths...)
	}
	bundles := make([]*Bundle, len(files))
	for i, file := range files {
		bundles[i] = &Bundle{name: file.Name, blobs: map[digest.Digest]bundleformat.StoredBlob{}, file: file, close: file.Close}
		if err == nil {
			err = diagnose(ctx, bundles[i].read(ctx), nil)
		}
	}
	if err != nil {
		for _, b := range bundles {
			_ = b.Close()
		}
		return nil, err
	}
	return bundles, nil
}

// PassedOver lists the archives that lay in a folder beside the bundles, and are none. The first bundle of an OpenAll has them all.
func (b *Bundle) PassedOver() []string {
	if b.file == nil {
		return nil
	}
	return b.file.PassedOver
}

func (b *Bundle) read(ctx context.Context) error {
	archive, err := layouttar.Read(b.file, b.file.Size, bundleformat.Version)
	if err != nil {
		return fileError{b, err}
	}
	b.index, b.sections = archive.Index, archive.Blobs
	for d, section := range archive.Blobs {
		blob := ocispec.Descriptor{Digest: d, Size: section.Size()}
		b.blobs[d] = bundleformat.StoredBlob{Size: blob.Size, Content: sectionContent(blob, section)}
	}
	if err := b.readIndex(ctx); err != nil {
		return b.damaged(err)
	}
	if unused := len(b.blobs) - len(b.ordered()); unused > 0 {
		return b.damaged(fmt.Errorf("it holds %d blobs that nothing names", unused))
	}
	return nil
}

func sectionContent(blob ocispec.Descriptor, section *io.SectionReader) oci.Content {
	return oci.Opened(blob, func() (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(section, 0, section.Size())), nil
	})
}

// fileError is a fault in the file or the volumes of a bundle.
type fileError struct {
	bundle *Bundle
	cause  error
}

func (e fileError) Error() string { return e.bundle.name + ": " + e.cause.Error() }
func (e fileError) Unwrap() error { return e.cause }

func (b *Bundle) damaged(cause error) error {
	if errors.Is(cause, context.Canceled) {
		return cause
	}
	return fileError{b, layouttar.Damaged(cause)}
}

// checked is content whose failure to match its digest, or to be read at all, is blamed on the bundle's file.
func (b *Bundle) checked(blob ocispec.Descriptor) oci.Content {
	return func(ctx context.Context, read func(io.Reader) error) error {
		err := b.content(blob)(ctx, read)
		if failed, ok := errors.AsType[*fs.PathError](err); b.file != nil && (errors.Is(err, oci.ErrCorrupt) || ok && failed.Op == "read") {
			return b.damaged(err)
		}
		return err
	}
}

// diagnose turns a fault in a set of volumes into the names of those that are damaged. Other errors pass.
func diagnose(ctx context.Context, err error, onProgress func(Progress)) error {
	fault, ok := errors.AsType[fileError](err)
	if !ok {
		return err
	}
	if file := fault.bundle.file; file.Split() {
		meter := bundleformat.StartMeter(onProgress, "Looking for the damaged volumes", file.Size)
		if err := file.Check(ctx, func(r io.Reader) io.Reader { return meter.Count(ctx, r, new(int64)) }); err != nil {
			return err
		}
	}
	return fault
}
