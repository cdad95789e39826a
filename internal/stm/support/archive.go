// Package support writes the archive of "stm diagnose --file". Objects go into it by the fields that are known to
// hold no secret. Logs and messages have no fields, so what looks like a secret is masked in them.
package support

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/base/atomicfile"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
)

const (
	// folder holds the archive's files. As the comment of the gzip header, it also marks an archive as ours.
	folder = "stm-support"
	// GapsFile lists what the archive lacks.
	GapsFile    = "gaps.txt"
	maxFileSize = 16 << 20
)

// Archive holds masked files. It is safe for concurrent use.
type Archive struct {
	mu    sync.Mutex
	files map[string][]byte
	gaps  []string
}

// addText and addYAML are the only ways in, and both mask.
func (a *Archive) addText(name, text string) { a.store(name, []byte(redact.Secrets(text))) }

func (a *Archive) addYAML(name string, value any) {
	data, err := json.Marshal(value)
	if err == nil {
		data, err = yaml.JSONToYAML(maskJSON(data))
	}
	if err != nil {
		a.gap(name, err)
		return
	}
	a.store(name, data)
}

func (a *Archive) store(name string, data []byte) {
	if len(data) > maxFileSize {
		data = data[:bytes.LastIndexByte(data[:maxFileSize], '\n')+1]
		a.gap(name, fmt.Errorf("cut off at %d MiB", maxFileSize>>20))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.files[name] = data
}

// gap notes why a file is missing or incomplete.
func (a *Archive) gap(name string, why error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.gaps = append(a.gaps, name+": "+strings.Join(strings.Fields(redact.Secrets(why.Error())), " ")+"\n")
}

// Gaps counts the lines of GapsFile.
func (a *Archive) Gaps() int { return len(a.gaps) }

// CheckPath refuses a path that holds anything but an earlier archive or an empty file.
func CheckPath(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Size() > 0 && !isArchive(path) {
		return fmt.Errorf("%s exists and is no support archive; name a new file, such as support.tar.gz", path)
	}
	return nil
}

func isArchive(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	zipped, err := gzip.NewReader(file)
	return err == nil && zipped.Comment == folder
}

// WriteFile saves the archive as a tar.gz that only its owner may read.
func (a *Archive) WriteFile(path string) error {
	return atomicfile.Write(path, 0o600, func(file *os.File) error { return a.write(file) })
}

func (a *Archive) write(w io.Writer) error {
	a.files[GapsFile] = []byte(strings.Join(slices.Sorted(slices.Values(a.gaps)), ""))
	zipped := gzip.NewWriter(w)
	zipped.Comment = folder
	out, now := tar.NewWriter(zipped), time.Now().Truncate(time.Second)
	for _, name := range slices.Sorted(maps.Keys(a.files)) {
		if err := out.WriteHeader(&tar.Header{Name: folder + "/" + name, Mode: 0o600, Size: int64(len(a.files[name])), ModTime: now}); err != nil {
			return err
		}
		if _, err := out.Write(a.files[name]); err != nil {
			return err
		}
	}
	return cmp.Or(out.Close(), zipped.Close())
}
