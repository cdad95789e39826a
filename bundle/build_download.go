package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/internal/registry"
)

// download copies the file at a URL to w. Its errors leave out the URL, which can hold a secret.
func (b *builder) download(ctx context.Context, address string, w io.Writer, limit int64) error {
	transport, err := registry.NewTransport(b.CA, 20*time.Second)
	if err != nil {
		return err
	}
	defer transport.CloseIdleConnections()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return errNotURL
	}
	resp, err := (&http.Client{Transport: transport}).Do(req)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", resp.Status)
	}
	size, err := io.Copy(w, io.LimitReader(resp.Body, limit+1))
	if size > limit {
		return fmt.Errorf("the download is over the limit of %d MiB", limit>>20)
	}
	return err
}

var errNotURL = errors.New("not a valid URL")

// downloadProgram saves a program from a folder that is laid out like those of dl.k8s.io: NAME and NAME.sha256.
func (b *builder) downloadProgram(ctx context.Context, folder, name, target string) error {
	base, err := url.Parse(folder)
	if err != nil {
		return errNotURL
	}
	var published strings.Builder
	if err := b.download(ctx, base.JoinPath(name+".sha256").String(), &published, 1<<20); err != nil {
		return fmt.Errorf("%s.sha256: %w", name, err)
	}
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	digester := digest.SHA256.Digester()
	err = b.download(ctx, base.JoinPath(name).String(), io.MultiWriter(file, digester.Hash()), maxProgramSize)
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	// The sum stands alone or, as sha256sum writes it, before the file's name.
	if fields := strings.Fields(published.String()); len(fields) == 0 || !strings.EqualFold(fields[0], digester.Digest().Encoded()) {
		return fmt.Errorf("%[1]s does not match %[1]s.sha256, so the server's copy is damaged or was altered", name)
	}
	return nil
}

// displayed leaves out the parts of a URL that can hold a secret.
func displayed(location string) string {
	if !strings.HasPrefix(location, "http") || !strings.Contains(location, "://") {
		return location
	}
	u, err := url.Parse(location)
	if err != nil {
		return "URL"
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}
