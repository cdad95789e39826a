package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
)

// helmRepository is a classic repository whose index has been read.
type helmRepository struct {
	*helmchart.Index
	login helmchart.Login
}

func (b *builder) repositoryChart(ctx context.Context, ref helmchart.Reference) (chartSource, error) {
	repository, err := b.helmRepository(ctx, ref)
	if err != nil {
		return chartSource{}, err
	}
	entry, err := repository.Find(ref.Name, ref.Version)
	if err != nil {
		return chartSource{}, err
	}
	sum, sumErr := entry.Digest()
	address, addressErr := ref.Archive(entry)
	if err := errors.Join(sumErr, addressErr); err != nil {
		return chartSource{}, err
	}
	if sum == "" && address.Scheme == "http" {
		return chartSource{}, errors.New("index.yaml gives it an http:// URL and no digest, so anybody on the way could replace it; download it, and name the file")
	} else if sum == "" {
		b.warn("the index of %s has no digest for %s %s, so its download is not checked", redact.Bare(ref.Repository.String()), ref.Name, entry.Version)
	}
	source, err := b.listedChart(ctx, repository.login, address, sum)
	if err != nil {
		return chartSource{}, fmt.Errorf("%s: %w", redact.Bare(address.String()), err)
	}
	return source, nil
}

var errChartDigest = registry.Errorf(errDamaged, "it does not match its digest in index.yaml, so it is damaged or was replaced")

// listedChart fetches what an index points at. sum may be empty.
func (b *builder) listedChart(ctx context.Context, login helmchart.Login, address *url.URL, sum digest.Digest) (chartSource, error) {
	if ref, inRegistry := strings.CutPrefix(address.String(), "oci://"); inRegistry {
		source, err := b.pullChart(ctx, ref)
		if err == nil && sum != "" && sum != source.published.Root.Digest && sum != digest.FromBytes(source.archive) {
			err = errChartDigest
		}
		return source, err
	}
	var archive bytes.Buffer
	err := b.retry(ctx, func() error {
		archive.Reset()
		err := b.cache.Copy(ctx, sum, &archive, func(w io.Writer) error {
			return b.downloadOnce(ctx, login, address.String(), w, bundleformat.MaxChartSize)
		})
		if err == nil && sum != "" && sum != digest.FromBytes(archive.Bytes()) {
			return errChartDigest
		}
		return err
	})
	if err != nil {
		return chartSource{}, err
	}
	return unpackChart(archive.Bytes())
}

// helmRepository reads each index once in a build. Charts are read one after another.
func (b *builder) helmRepository(ctx context.Context, ref helmchart.Reference) (helmRepository, error) {
	if known, ok := b.helmRepositories[ref.Index()]; ok {
		return known, nil
	}
	login, err := helmchart.FindLogin(b.HelmRepositories, ref.Repository)
	if err != nil {
		return helmRepository{}, err
	}
	repository := helmRepository{login: login}
	text, err := b.download(ctx, login, ref.Index(), helmchart.MaxIndexSize)
	if err == nil {
		repository.Index, err = helmchart.ParseIndex(text)
	}
	if errors.Is(err, errLoginRefused) {
		return helmRepository{}, fmt.Errorf("%s: %w; stm takes the login from helm repo add NAME %s --username USER", redact.Bare(ref.Index()), err, redact.Bare(ref.Repository.String()))
	} else if err != nil {
		return helmRepository{}, fmt.Errorf("%s: %w", redact.Bare(ref.Index()), err)
	}
	b.helmRepositories[ref.Index()] = repository
	return repository, nil
}
