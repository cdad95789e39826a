package authoring

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/base/atomicfile"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// Draft is a release whose files are yet to be written.
type Draft struct {
	Version string `json:"version"`
	// Former is the path under which the release before it is kept.
	Former string `json:"former,omitempty"`
	// Files are the files and folders that it writes.
	Files []string `json:"files"`
	// Summary says what the release holds or changes.
	Summary []string `json:"summary"`
	// ImageChanges say what became of the former release's images.
	ImageChanges []string `json:"imageChanges,omitempty"`
	// Warnings say what a person should check, and Gaps what they must fill in before a build.
	Warnings []string `json:"warnings,omitempty"`
	Gaps     []string `json:"gaps,omitempty"`

	dir    string
	writes []write
}

type write struct {
	path string
	data []byte
	// before is what the file holds now. It is nil for a file that must not exist.
	before []byte
}

func (d *Draft) warnf(format string, args ...any) {
	d.Warnings = append(d.Warnings, redact.Text(fmt.Sprintf(format, args...)))
}

func (d *Draft) sayf(format string, args ...any) {
	d.Summary = append(d.Summary, redact.Text(fmt.Sprintf(format, args...)))
}

func (d *Draft) imagef(format string, args ...any) {
	d.ImageChanges = append(d.ImageChanges, redact.Text(fmt.Sprintf(format, args...)))
}

// path finds what a release file names.
func (d *Draft) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(d.dir, name)
}

// relative turns a path from the command line into one for the release file.
func (d *Draft) relative(typed string) (string, error) {
	if filepath.IsAbs(typed) {
		return filepath.ToSlash(typed), nil
	}
	dir, dirErr := filepath.Abs(d.dir)
	target, err := filepath.Abs(typed)
	if err := errors.Join(dirErr, err); err != nil {
		return "", err
	}
	name, err := filepath.Rel(dir, target)
	if name = filepath.ToSlash(name); !strings.HasPrefix(name, "../") {
		name = "./" + name
	}
	return name, err
}

func (d *Draft) create(name string, data []byte) { d.replace(name, nil, data) }

func (d *Draft) replace(name string, before, data []byte) {
	d.Files = append(d.Files, d.path(name))
	d.writes = append(d.writes, write{d.path(name), data, before})
}

// Write writes all files or none.
func (d *Draft) Write() error {
	var undo undoList
	for _, w := range d.writes {
		do := undo.create
		if w.before != nil {
			do = undo.replace
		}
		if err := do(w); err != nil {
			return undo.run(err)
		}
	}
	return nil
}

// undoList writes files, and remembers how to take each step back.
type undoList []func() error

func (u undoList) run(cause error) error {
	var err error
	for _, step := range slices.Backward(u) {
		err = errors.Join(err, step())
	}
	if err != nil {
		return fmt.Errorf("%w; what was written before could not all be taken back: %w", cause, err)
	}
	return fmt.Errorf("%w; nothing was written", cause)
}

func (u *undoList) create(w write) error {
	if holds(w.path, w.data) {
		return nil
	}
	if err := errors.Join(mustBeAbsent(w.path), u.makeFolder(filepath.Dir(w.path))); err != nil {
		return err
	}
	if err := atomicfile.WriteBytes(w.path, 0o644, w.data); err != nil {
		return err
	}
	*u = append(*u, func() error { return os.Remove(w.path) })
	return nil
}

func (u *undoList) makeFolder(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := u.makeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	*u = append(*u, func() error { return os.Remove(dir) })
	return nil
}

// replace keeps a file's mode, and a link to it.
func (u *undoList) replace(w write) error {
	path, err := filepath.EvalSymlinks(w.path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := atomicfile.WriteBytes(path, info.Mode().Perm(), w.data); err != nil {
		return err
	}
	*u = append(*u, func() error { return atomicfile.WriteBytes(path, info.Mode().Perm(), w.before) })
	return nil
}

func mustBeAbsent(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s already exists and is never overwritten, so move it away", path)
	}
	return nil
}

func holds(path string, data []byte) bool {
	existing, err := safetext.ReadFile(path, int64(len(data)))
	return err == nil && slices.Equal(existing, data)
}
