package helmchart

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/ignore"
)

// Every rule is tried on every file.
const maxIgnoreSize = 64 << 10

// folder lists a chart's files. Helm's own loader follows links anywhere, and would sign whatever they lead to.
type folder struct {
	root  string
	rules *ignore.Rules
	tally *tally
	files []*archive.BufferedFile
}

// ReadFolder loads an unpacked chart. It reads no file until it knows that all of them are within the limits.
func ReadFolder(dir string) (*chart.Chart, error) {
	f, err := openFolder(dir)
	if err != nil {
		return nil, err
	}
	if err := f.list(".", []string{f.root}); err != nil {
		return nil, err
	}
	for _, file := range f.files {
		if err := f.read(file); err != nil {
			return nil, err
		}
	}
	c, err := loader.LoadFiles(f.files)
	if err != nil {
		return nil, err
	}
	return c, checkSubcharts(c)
}

func openFolder(dir string) (*folder, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	f := &folder{rules: ignore.Empty(), tally: newTally()}
	if f.root, err = filepath.EvalSymlinks(root); err != nil {
		return nil, err
	}
	if info, err := os.Stat(f.path(ignore.HelmIgnore)); err == nil {
		if !info.Mode().IsRegular() || info.Size() > maxIgnoreSize {
			return nil, fmt.Errorf("%s must be a file within the limit of %d KiB", ignore.HelmIgnore, maxIgnoreSize>>10)
		}
		if f.rules, err = ignore.ParseFile(f.path(ignore.HelmIgnore)); err != nil {
			return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
		}
	}
	f.rules.AddDefaults()
	return f, nil
}

func (f *folder) path(name string) string { return filepath.Join(f.root, filepath.FromSlash(name)) }

// list walks dir. trail holds the real paths of the folders that led to it, and its own.
func (f *folder) list(dir string, trail []string) error {
	opened, err := os.Open(f.path(dir))
	if err != nil {
		return err
	}
	names, err := opened.Readdirnames(maxEntries + 1)
	_ = opened.Close()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		if err := f.visit(path.Join(dir, name), trail); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) visit(name string, trail []string) error {
	info, err := os.Stat(f.path(name))
	if err != nil {
		return err
	}
	if f.rules.Ignore(name, info) {
		return f.tally.add(name, 0)
	}
	target, err := f.resolve(name, trail)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		if err := f.tally.add(name, 0); err != nil {
			return err
		}
		return f.list(name, append(trail, target))
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is neither a file nor a folder; remove it or list it in %s", name, ignore.HelmIgnore)
	}
	f.files = append(f.files, &archive.BufferedFile{Name: name, ModTime: info.ModTime()})
	return f.tally.add(name, info.Size())
}

func (f *folder) resolve(name string, trail []string) (string, error) {
	target, err := filepath.EvalSymlinks(f.path(name))
	if err != nil {
		return "", err
	}
	if inside, err := filepath.Rel(f.root, target); err != nil || !filepath.IsLocal(inside) {
		return "", fmt.Errorf("the link %s leads outside the chart; copy its target in, or give the .tgz that helm package makes", name)
	}
	if slices.Contains(trail, target) {
		return "", fmt.Errorf("the link %s leads in a circle; remove it", name)
	}
	return target, nil
}

func (f *folder) read(file *archive.BufferedFile) error {
	data, err := os.ReadFile(f.path(file.Name))
	if err != nil {
		return err
	}
	file.Data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	return f.tally.inspect(file.Name, bytes.NewReader(file.Data), 0)
}
