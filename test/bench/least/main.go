// Command least loads a corpus with the fewest requests that leave a usable release. It asks nothing, hashes nothing, and reads nothing back.
//
//	least CORPUS HOST/PREFIX
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/shturval-updater/shturval-updater/test/bench/corpus"
)

const atOnce = 32

type loader struct {
	*corpus.Corpus
	host, prefix string
	client       http.Client
	uploads      map[digest.Digest]upload
}

// upload is the one repository to which a blob is sent.
type upload struct {
	repository string
	done       chan struct{}
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: least CORPUS HOST/PREFIX")
	}
	c, err := corpus.Open(os.Args[1])
	if err == nil {
		l := &loader{Corpus: c, uploads: map[digest.Digest]upload{}}
		l.host, l.prefix, _ = strings.Cut(os.Args[2], "/")
		l.client.Transport = &http.Transport{MaxConnsPerHost: atOnce, MaxIdleConnsPerHost: atOnce}
		err = l.load(context.Background())
	}
	if err != nil {
		log.Fatal(err)
	}
}

// load ends with a release and a map, one after the other. Both are empty manifests, and so are their signatures.
func (l *loader) load(ctx context.Context) error {
	empty := ocispec.DescriptorEmptyJSON
	document, err := json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest, Config: empty, Layers: []ocispec.Descriptor{empty},
	})
	if err != nil {
		return err
	}
	for _, blob := range l.Unique {
		l.uploads[blob.Digest] = upload{blob.Repository, make(chan struct{})}
	}
	group, running := errgroup.WithContext(ctx)
	for _, repository := range []string{"releases", "channels"} {
		group.Go(func() error {
			if err := l.upload(running, repository, empty, bytes.NewReader(empty.Data)); err != nil {
				return err
			}
			return l.putManifest(running, repository, "signature", ocispec.MediaTypeImageManifest, document)
		})
	}
	for _, image := range l.Images {
		group.Go(func() error { return l.finish(running, image) })
	}
	group.Go(func() error { return l.uploadAll(running) })
	if err := group.Wait(); err != nil {
		return err
	}
	return errors.Join(l.putManifest(ctx, "releases", "release", ocispec.MediaTypeImageManifest, document),
		l.putManifest(ctx, "channels", "map", ocispec.MediaTypeImageManifest, document))
}

// uploadAll goes image by image, so that each is finished while the next is under way.
func (l *loader) uploadAll(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	begun := map[digest.Digest]bool{}
	for _, image := range l.Images {
		for _, blob := range image.Blobs {
			if !begun[blob.Digest] {
				begun[blob.Digest] = true
				group.Go(func() error { return l.uploadFile(ctx, blob) })
			}
		}
	}
	return group.Wait()
}

func (l *loader) uploadFile(ctx context.Context, blob ocispec.Descriptor) error {
	file, err := os.Open(l.Path(blob.Digest))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err = l.upload(ctx, l.uploads[blob.Digest].repository, blob, file); err == nil {
		close(l.uploads[blob.Digest].done)
	}
	return err
}

func (l *loader) upload(ctx context.Context, repository string, blob ocispec.Descriptor, content io.Reader) error {
	location, err := l.send(ctx, http.MethodPost, l.address(repository, "blobs/uploads/"), ocispec.Descriptor{}, http.NoBody)
	if err == nil {
		_, err = l.send(ctx, http.MethodPut, location+"&digest="+blob.Digest.String(), ocispec.Descriptor{MediaType: "application/octet-stream", Size: blob.Size}, content)
	}
	return err
}

// finish mounts the blobs that went to another repository, and writes each manifest once.
func (l *loader) finish(ctx context.Context, image corpus.Image) error {
	var mounts errgroup.Group
	seen := map[digest.Digest]bool{}
	for _, blob := range image.Blobs {
		if !seen[blob.Digest] {
			seen[blob.Digest] = true
			mounts.Go(func() error { return l.mount(ctx, image.Repository, blob.Digest) })
		}
	}
	if err := mounts.Wait(); err != nil {
		return err
	}
	for _, manifest := range slices.Backward(image.Manifests) {
		name := manifest.Digest.String()
		if manifest.Digest == image.Root.Digest {
			name = image.Tag
		}
		data, err := os.ReadFile(l.Path(manifest.Digest))
		if err := errors.Join(err, l.putManifest(ctx, image.Repository, name, manifest.MediaType, data)); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) mount(ctx context.Context, repository string, blob digest.Digest) (err error) {
	from := l.uploads[blob]
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-from.done:
	}
	if from.repository != repository {
		endpoint := fmt.Sprintf("blobs/uploads/?mount=%s&from=%s/%s", blob, l.prefix, from.repository)
		_, err = l.send(ctx, http.MethodPost, l.address(repository, endpoint), ocispec.Descriptor{}, http.NoBody)
	}
	return err
}

func (l *loader) putManifest(ctx context.Context, repository, name, mediaType string, data []byte) error {
	_, err := l.send(ctx, http.MethodPut, l.address(repository, "manifests/"+name), ocispec.Descriptor{MediaType: mediaType, Size: int64(len(data))}, bytes.NewReader(data))
	return err
}

func (l *loader) address(repository, endpoint string) string {
	return fmt.Sprintf("http://%s/v2/%s/%s/%s", l.host, l.prefix, repository, endpoint)
}

func (l *loader) send(ctx context.Context, method, address string, of ocispec.Descriptor, body io.Reader) (location string, _ error) {
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return "", err
	}
	request.ContentLength = of.Size
	request.Header.Set("Content-Type", of.MediaType)
	response, err := l.client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return "", fmt.Errorf("%s %s: %s: %s", method, address, response.Status, answer)
	}
	return response.Header.Get("Location"), err
}
