package containerd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/shturval-updater/shturval-updater/internal/base/atomicfile"
)

// backupName is the folder, beside config.toml, that holds a copy of the files from before each change.
const backupName = "stm-backup"

// change is the new content of a file.
type change struct {
	path, text string
	// private is true of a file with a password, and restart of one that containerd reads only at its start.
	private, restart bool
}

// draft is the node's files as they will be.
type draft struct {
	changes []change
	// undo holds a step for each thing that commit has done.
	undo []func() error
}

func (d *draft) find(path string) int {
	return slices.IndexFunc(d.changes, func(c change) bool { return c.path == path })
}

func (d *draft) read(path string) (string, error) {
	if i := d.find(path); i >= 0 {
		return d.changes[i].text, nil
	}
	text, err := os.ReadFile(path)
	return string(text), err
}

func (d *draft) write(c change) {
	d.changes = slices.DeleteFunc(d.changes, func(earlier change) bool { return earlier.path == c.path })
	if present, err := os.ReadFile(c.path); err != nil || string(present) != c.text {
		d.changes = append(d.changes, c)
	}
}

func (d *draft) needsRestart() bool {
	return slices.ContainsFunc(d.changes, func(c change) bool { return c.restart })
}

// commit writes the files, and first copies each that exists below backup.
func (d *draft) commit(backup string) error {
	for _, c := range d.changes {
		if err := d.commitFile(c, backup); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) commitFile(c change, backup string) error {
	path, err := filepath.EvalSymlinks(c.path)
	if errors.Is(err, fs.ErrNotExist) {
		return d.create(c)
	} else if err != nil {
		return err
	}
	info, statErr := os.Stat(path)
	old, err := os.ReadFile(path)
	kept := filepath.Join(backup, c.path)
	if err := errors.Join(statErr, err, os.MkdirAll(filepath.Dir(kept), 0o700)); err != nil {
		return err
	}
	if err := atomicfile.WriteBytes(kept, 0o600, old); err != nil {
		return err
	}
	if err := atomicfile.WriteBytes(path, c.mode(info.Mode().Perm()), []byte(c.text)); err != nil {
		return err
	}
	d.undo = append(d.undo, func() error { return atomicfile.WriteBytes(path, info.Mode().Perm(), old) })
	return nil
}

func (d *draft) create(c change) error {
	// Even an empty folder for a registry hides _default.
	if _, err := os.Stat(filepath.Dir(c.path)); err != nil {
		if err := os.MkdirAll(filepath.Dir(c.path), 0o755); err != nil {
			return err
		}
		d.undo = append(d.undo, func() error { return os.Remove(filepath.Dir(c.path)) })
	}
	if err := atomicfile.WriteBytes(c.path, c.mode(0o644), []byte(c.text)); err != nil {
		return err
	}
	d.undo = append(d.undo, func() error { return os.Remove(c.path) })
	return nil
}

func (c change) mode(usual fs.FileMode) fs.FileMode {
	if c.private {
		return 0o600
	}
	return usual
}

// restore takes back what commit has done.
func (d *draft) restore() (err error) {
	for _, step := range slices.Backward(d.undo) {
		err = errors.Join(err, step())
	}
	return err
}
