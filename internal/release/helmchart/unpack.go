package helmchart

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// Unpack loads a packaged chart. It streams through it first, so that one over a limit is never held in memory.
func Unpack(archive []byte) (*chart.Chart, error) {
	if err := newTally().archive(bytes.NewReader(archive), 0); err != nil {
		return nil, err
	}
	c, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, notAChart(err)
	}
	return c, checkSubcharts(c)
}

// LoadValues reads a values file as Helm does, within the limits of a chart's own.
func LoadValues(text []byte) (map[string]any, error) {
	text = safetext.UTF8(text)
	if err := newTally().yamlFile(bytes.NewReader(text)); err != nil {
		return nil, err
	}
	return loader.LoadValues(bytes.NewReader(text))
}

func notAChart(err error) error {
	if errors.Is(err, errTooLarge) {
		return err
	}
	return fmt.Errorf("not a packaged Helm chart: %w", err)
}

func (t *tally) archive(packed io.Reader, nesting int) error {
	if nesting > maxNesting {
		return fmt.Errorf("packaged subcharts are nested over the limit of %d levels", maxNesting)
	}
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return notAChart(err)
	}
	for entries := tar.NewReader(inflation{unzipped, t}); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return notAChart(err)
		}
		if err := t.entry(header, entries, nesting); err != nil {
			return err
		}
	}
}

func (t *tally) entry(header *tar.Header, content io.Reader, nesting int) error {
	if err := t.add(header.Name, header.Size); err != nil || header.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	// Helm takes backslashes for slashes, and drops the first folder.
	name := strings.ReplaceAll(header.Name, `\`, "/")
	switch {
	case path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), ".."):
		return fmt.Errorf("the path %q leads outside the chart", header.Name)
	case header.Typeflag == tar.TypeSymlink || header.Typeflag == tar.TypeLink:
		return fmt.Errorf("%q is a link, which Helm would read as an empty file; make the archive with helm package", header.Name)
	case header.FileInfo().IsDir():
		return nil
	}
	separator := "/"
	if name != header.Name {
		separator = `\`
	}
	_, name, _ = strings.Cut(header.Name, separator)
	return t.inspect(path.Clean(strings.ReplaceAll(name, `\`, "/")), content, nesting)
}

// inflation bounds what no entry's size covers, such as an endless run of extended headers.
type inflation struct {
	from  io.Reader
	tally *tally
}

func (r inflation) Read(p []byte) (int, error) {
	if r.tally.inflated > 2*maxUnpackedSize {
		return 0, errTooLarge
	}
	n, err := r.from.Read(p)
	r.tally.inflated += int64(n)
	return n, err
}
