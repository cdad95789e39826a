package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
)

// download reads the file at a URL.
func (b *builder) download(ctx context.Context, login helmchart.Login, address string, limit int64) ([]byte, error) {
	var data bytes.Buffer
	err := b.retry(ctx, func() error {
		data.Reset()
		return b.downloadOnce(ctx, login, address, &data, limit)
	})
	return data.Bytes(), err
}

var (
	// errBroken marks a failure that may pass, and errDamaged a download that lacks its checksum.
	errBroken  = errors.New("the download has failed")
	errDamaged = errors.New("the download is damaged")
)

// retry is brief with an address that takes no connection, as that is mostly a mistake.
func (b *builder) retry(ctx context.Context, download func() error) error {
	for attempt, pause := 1, 250*time.Millisecond; ; attempt, pause = attempt+1, 3*pause {
		err := download()
		dial, _ := errors.AsType[*net.OpError](err)
		unreachable := dial != nil && (dial.Op == "dial" || dial.Op == "proxyconnect")
		switch {
		case errors.Is(err, errDamaged) && attempt < 3:
		case errors.Is(err, errBroken) && attempt < 4 && (attempt == 1 || !unreachable) && parallel.Sleep(ctx, pause) == nil:
		default:
			return err
		}
	}
}

// brokenIfSo marks the failures of a connection, but not those of trust.
func brokenIfSo(err error) error {
	op, _ := errors.AsType[*net.OpError](err)
	slow, _ := errors.AsType[net.Error](err)
	if op != nil && op.Op != "remote error" || slow != nil && slow.Timeout() || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return registry.Errorf(errBroken, "%w", err)
	}
	return err
}

// downloadOnce copies the file at a URL to w. Its errors leave out the URL, which can hold a secret.
func (b *builder) downloadOnce(ctx context.Context, login helmchart.Login, address string, w io.Writer, limit int64) error {
	ca, err := login.Trusted(b.CA)
	if err != nil {
		return err
	}
	base, err := registry.NewTransport(ca, 20*time.Second)
	if err != nil {
		return err
	}
	defer base.CloseIdleConnections()
	transport, err := login.Transport(base)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return errNotURL
	}
	resp, err := (&http.Client{Transport: transport, CheckRedirect: checkRedirect}).Do(req)
	if err != nil {
		return redact.Error(brokenIfSo(errors.Unwrap(err))) // That of a redirect can be in it too.
	}
	defer func() { _ = resp.Body.Close() }()
	return copyAnswer(w, resp, limit)
}

func checkRedirect(req *http.Request, via []*http.Request) error {
	req.Header.Del("Referer") // It would pass a token in the query to the next host.
	if len(via) >= 10 {
		return errors.New("the server redirects without end")
	}
	if via[0].URL.Scheme == "https" && req.URL.Scheme != "https" {
		return errors.New("the server redirects to an address without TLS")
	}
	return nil
}

func copyAnswer(w io.Writer, resp *http.Response, limit int64) error {
	tooLarge := fmt.Errorf("the download is over the limit of %d MiB", limit>>20)
	switch {
	case resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden:
		return fmt.Errorf("the server answered %s: %w", resp.Status, errLoginRefused)
	case registry.Transient(resp.StatusCode):
		return registry.Errorf(errBroken, "the server answered %s", resp.Status)
	case resp.StatusCode != http.StatusOK:
		return fmt.Errorf("the server answered %s", resp.Status)
	case resp.ContentLength > limit:
		return tooLarge
	}
	size, err := io.Copy(w, io.LimitReader(resp.Body, limit+1))
	if size > limit {
		return tooLarge
	}
	return brokenIfSo(err)
}

var (
	errNotURL       = errors.New("not a valid URL")
	errLoginRefused = errors.New("the login is missing or wrong")
)

// downloadBinary saves a binary from a folder that is laid out like those of dl.k8s.io: NAME and NAME.sha256.
func (b *builder) downloadBinary(ctx context.Context, folder, name, target string) error {
	base, err := url.Parse(folder)
	if err != nil {
		return errNotURL
	}
	return b.retry(ctx, func() error { return b.downloadChecked(ctx, base, name, target) })
}

func (b *builder) downloadChecked(ctx context.Context, folder *url.URL, name, target string) error {
	var published strings.Builder
	if err := b.downloadOnce(ctx, helmchart.Login{}, folder.JoinPath(name+".sha256").String(), &published, 1<<20); err != nil {
		return fmt.Errorf("%s.sha256: %w", name, err)
	}
	// The sum stands alone or, as sha256sum writes it, before the file's name.
	sum, _, _ := strings.Cut(strings.Join(strings.Fields(published.String()), " "), " ")
	wanted := digest.NewDigestFromEncoded(digest.SHA256, strings.ToLower(sum))
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o700)
	if err != nil {
		return err
	}
	digester := digest.SHA256.Digester()
	err = b.cache.Copy(ctx, wanted, io.MultiWriter(file, digester.Hash()), func(w io.Writer) error {
		return b.downloadOnce(ctx, helmchart.Login{}, folder.JoinPath(name).String(), w, bundleformat.MaxBinarySize)
	})
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if digester.Digest() != wanted {
		return registry.Errorf(errDamaged, "%[1]s does not match %[1]s.sha256, so the server's copy is damaged or was altered", name)
	}
	return nil
}
