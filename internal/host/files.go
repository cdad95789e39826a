package host

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/shturval-updater/shturval-updater/internal/base/atomicfile"
)

func (h machine) read(name string, into any) error {
	data, err := os.ReadFile(filepath.Join(h.Dir, name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("read %s in %s: %w", name, h.Dir, err)
	}
	return nil
}

func (h machine) write(name string, value any) error {
	return atomicfile.Write(filepath.Join(h.Dir, name), 0o600, func(f *os.File) error { return json.NewEncoder(f).Encode(value) })
}

func copyBinary(path string, from io.Reader) error {
	if err := atomicfile.Clear(path); err != nil {
		return err
	}
	return atomicfile.Write(path, 0o755, func(f *os.File) error {
		_, err := io.Copy(f, from)
		return err
	})
}

func copyFile(target, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return copyBinary(target, file)
}
