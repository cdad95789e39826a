package kubelet

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"runtime"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Mirror is the only registry that the nodes can reach. They know its CA and password,
// as a container runtime that was set up for it would.
type Mirror struct {
	Host, Prefix string
	Transport    http.RoundTripper
	Auth         authn.Authenticator
}

// Repository returns "HOST/PREFIX".
func (m Mirror) Repository() string {
	return m.Host + "/" + m.Prefix
}

// image returns the image for this machine, and the digest that ref resolves to.
func (m Mirror) image(ctx context.Context, ref string) (v1.Image, name.Digest, error) {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return nil, name.Digest{}, err
	}
	if host := parsed.Context().RegistryStr(); host != m.Host {
		return nil, name.Digest{}, fmt.Errorf("no route to %s: the nodes reach only %s", host, m.Host)
	}
	found, err := remote.Get(parsed,
		remote.WithContext(ctx),
		remote.WithTransport(m.Transport),
		remote.WithAuth(m.Auth),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}),
	)
	if err != nil {
		return nil, name.Digest{}, err
	}
	image, err := found.Image()
	return image, parsed.Context().Digest(found.Digest.String()), err
}

// pull checks that all of an image is there, without downloading the layers.
func (m Mirror) pull(ctx context.Context, ref string) (name.Digest, error) {
	image, id, err := m.image(ctx, ref)
	if err == nil {
		err = checkBlobs(image)
	}
	if err != nil {
		return name.Digest{}, fmt.Errorf("pull %s: %w", ref, err)
	}
	return id, nil
}

func checkBlobs(image v1.Image) error {
	if _, err := image.RawConfigFile(); err != nil {
		return err
	}
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	for _, layer := range layers {
		if found, err := partial.Exists(layer); err != nil || !found {
			digest, _ := layer.Digest()
			return errors.Join(fmt.Errorf("layer %s is not available", digest), err)
		}
	}
	return nil
}

// readEntrypoint downloads the binary that an image starts.
func readEntrypoint(image v1.Image) ([]byte, error) {
	config, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	if len(config.Config.Entrypoint) == 0 {
		return nil, errors.New("the image has no entrypoint")
	}
	files := mutate.Extract(image)
	defer func() { _ = files.Close() }()
	archive := tar.NewReader(files)
	for {
		header, err := archive.Next()
		if err != nil {
			return nil, fmt.Errorf("look for %s in the image: %w", config.Config.Entrypoint[0], err)
		}
		if path.Join("/", header.Name) == config.Config.Entrypoint[0] {
			return io.ReadAll(archive)
		}
	}
}
