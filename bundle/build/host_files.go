package build

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
)

const maxComponentFiles = 64

var errTooManyFiles = fmt.Errorf("it holds over the limit of %d files", maxComponentFiles)

// componentFiles maps the names of a component's files to their paths on this machine.
// The source is as its makers publish it: one binary, a folder, or a .tar.gz.
func (b *builder) componentFiles(name, source string) (map[string]string, error) {
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return nil, errors.Unwrap(err)
	case info.IsDir():
		return folderFiles(source)
	case strings.HasSuffix(source, ".tar.gz"), strings.HasSuffix(source, ".tgz"):
		return b.unpackFiles(source)
	}
	return map[string]string{name: source}, nil
}

func folderFiles(dir string) (map[string]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	if len(entries) > maxComponentFiles {
		return nil, errTooManyFiles
	}
	files := map[string]string{}
	for _, entry := range entries {
		files[entry.Name()] = filepath.Join(dir, entry.Name())
	}
	return files, nil
}

// unpackFiles goes by the last part of each name, as containerd's archive has its binaries in bin/.
func (b *builder) unpackFiles(source string) (map[string]string, error) {
	file, err := os.Open(source)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("unpack it: %w", err)
	}
	archive, files, room := tar.NewReader(unzipped), map[string]string{}, int64(bundleformat.MaxBinarySize)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// The checksum of the whole comes last.
			_, err = io.Copy(io.Discard, io.LimitReader(unzipped, room))
			return files, err
		} else if err != nil {
			return nil, fmt.Errorf("unpack it: %w", err)
		}
		name := path.Base(header.Name)
		switch room -= header.Size; {
		case room < 0:
			return nil, fmt.Errorf("unpacked, it is over the limit of %d MiB", bundleformat.MaxBinarySize>>20)
		case header.Typeflag != tar.TypeReg:
			continue
		case len(files) == maxComponentFiles:
			return nil, errTooManyFiles
		case files[name] != "":
			return nil, fmt.Errorf("it holds two files named %.80q; unpack it, and give a folder with the binaries", name)
		}
		if files[name], err = b.keepFile(archive); err != nil {
			return nil, fmt.Errorf("unpack it: %w", err)
		}
	}
}

func (b *builder) keepFile(content io.Reader) (string, error) {
	file, err := os.CreateTemp(b.scratch, "host-")
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, content)
	return file.Name(), errors.Join(err, file.Close())
}
