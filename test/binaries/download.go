package binaries

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

func fromReleases(ctx context.Context, s source, dir string) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, d := range s.downloads {
		group.Go(func() error { return d.save(ctx, filepath.Join(dir, d.binary)) })
	}
	return group.Wait()
}

func (d download) save(ctx context.Context, target string) error {
	want, err := d.publishedSum(ctx)
	if err != nil {
		return err
	}
	file, err := os.Create(target + ".download")
	if err != nil {
		return err
	}
	defer func() { _ = errors.Join(file.Close(), os.Remove(file.Name())) }()
	hash := sha256.New()
	if err := get(ctx, d.url, io.MultiWriter(file, hash)); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return fmt.Errorf("%s has the checksum %s, but %s says %s", d.url, got, d.checksums, want)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	binary, err := d.unpack(file)
	if err != nil {
		return fmt.Errorf("unpack %s from %s: %w", d.member, d.url, err)
	}
	out, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, binary)
	return errors.Join(err, out.Close())
}

func (d download) publishedSum(ctx context.Context) (string, error) {
	var list strings.Builder
	if err := get(ctx, d.checksums, &list); err != nil {
		return "", err
	}
	for line := range strings.Lines(list.String()) {
		fields := strings.Fields(line)
		if len(fields) == 1 || len(fields) == 2 && fields[1] == path.Base(d.url) {
			return fields[0], nil
		}
	}
	return "", fmt.Errorf("%s has no checksum for %s", d.checksums, path.Base(d.url))
}

func (d download) unpack(file io.Reader) (io.Reader, error) {
	if d.member == "" {
		return file, nil
	}
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	archive := tar.NewReader(unzipped)
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil, errors.New("no such member")
		case err != nil:
			return nil, err
		case path.Clean(header.Name) == d.member:
			return archive, nil
		}
	}
}

func get(ctx context.Context, url string, w io.Writer) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("download %s: %s", url, resp.Status)
	}
	if _, err := io.Copy(w, resp.Body); err != nil {
		return fmt.Errorf("download %s: %w", url, err)
	}
	return nil
}
