package layouttar

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
)

var archiveName = regexp.MustCompile(`(?i)\.(tar|tgz|zip|7z|rar|partial)(\.|$)|\.[0-9]{3}$`)

// addFolder passes over nothing in silence that may have been meant as a bundle.
func (o *opener) addFolder(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	found := false
	for _, entry := range entries {
		// macOS leaves ._NAME beside each file on a foreign medium.
		path, named := filepath.Join(dir, entry.Name()), archiveName.MatchString(entry.Name()) && !strings.HasPrefix(entry.Name(), ".")
		info, err := os.Stat(path)
		ours := false
		if err == nil && info.Mode().IsRegular() {
			if ours, err = isOurs(path); err != nil {
				return err
			}
		}
		switch {
		case ours:
			found = true
			if err := o.addFile(path, info.Size()); err != nil {
				return err
			}
		case !named:
		case err != nil:
			return err
		case info.Mode().IsRegular():
			o.addStray(path)
		default:
			o.suspects = append(o.suspects, suspect{path: path})
		}
	}
	if !found && !slices.ContainsFunc(o.suspects, func(s suspect) bool { return s.err != nil }) {
		return fmt.Errorf("the folder %s holds no bundle and no volume of one", dir)
	}
	return nil
}

func (o *opener) addStray(path string) {
	if fault := strayFault(path); fault != nil {
		o.suspects = append(o.suspects, suspect{path, fmt.Errorf("%s: %w", path, fault)})
	} else {
		o.suspects = append(o.suspects, suspect{path: path})
	}
}

// strayFault is nil for an archive of something else.
func strayFault(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	from := func() io.Reader { return io.NewSectionReader(file, 0, math.MaxInt64) }
	if unzipped, err := gzip.NewReader(from()); err == nil {
		start, _ := io.ReadAll(io.LimitReader(unzipped, headerSize))
		if bytes.HasPrefix(start, []byte(magic)) || bytes.HasPrefix(start, []byte(markerFile)) {
			return errors.New("it is a bundle that was compressed; unpack it with gunzip first")
		}
		return nil
	}
	if !strings.EqualFold(filepath.Ext(numberSuffix.ReplaceAllString(path, "")), ".tar") {
		return nil
	}
	if _, err := tar.NewReader(from()).Next(); err != nil {
		return errors.New("it is empty or damaged; copy it again, or move it away if it is no bundle")
	}
	return nil
}
