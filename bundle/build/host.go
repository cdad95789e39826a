package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/internal/release/kubebinary"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

// addHost packs the host components for the platforms that have Kubernetes binaries, and the script.
func (b *builder) addHost(ctx context.Context, release *bundle.Release) error {
	wanted := b.file.Host
	if wanted == nil {
		return nil
	}
	host := &bundle.Host{Release: release.Version, Reboot: wanted.Reboot}
	for _, c := range wanted.Components {
		component := bundle.HostComponent{Name: c.Name, Version: string(c.Version), Programs: map[string]bundle.Artifact{}}
		for _, platform := range slices.Sorted(maps.Keys(release.Kubernetes.Programs)) {
			artifact, err := b.packComponent(ctx, c, platform)
			if err != nil {
				return fmt.Errorf("host component %s: %w", c.Name, err)
			}
			component.Programs[platform] = artifact
		}
		host.Components = append(host.Components, component)
	}
	if wanted.Script != "" {
		script, err := b.packScript(ctx, wanted.Script)
		if err != nil {
			return fmt.Errorf("host.script: %w", err)
		}
		host.Script = &script
	}
	release.Kubernetes.Host = host
	return nil
}

func (b *builder) packComponent(ctx context.Context, c releasefile.Component, platform string) (bundle.Artifact, error) {
	source, given := c.Programs[platform]
	if !given {
		return bundle.Artifact{}, fmt.Errorf("programs lacks %s, for which the release has Kubernetes; add it, or leave that platform out with --platform", platform)
	}
	files, err := b.componentFiles(c.Name, b.path(source))
	if err != nil {
		return bundle.Artifact{}, fmt.Errorf("%s: %w", source, err)
	}
	var set []*binary
	for _, name := range slices.Sorted(maps.Keys(files)) {
		architecture, isBinary := kubebinary.Architecture(files[name])
		switch {
		case !isBinary: // a licence or a checksum
			continue
		case architecture != path.Base(platform):
			return bundle.Artifact{}, fmt.Errorf("%s: %s is built for %s, not for %s", source, name, architecture, path.Base(platform))
		case !bundleformat.HostFileName.MatchString(name):
			return bundle.Artifact{}, fmt.Errorf("%s: %.80q is no name for a binary; rename or remove it", source, name)
		case slices.Contains(bundleformat.BinaryNames, name):
			return bundle.Artifact{}, fmt.Errorf("%s: %s belongs under kubernetes.programs", source, name)
		}
		set = append(set, &binary{platform: platform, name: name, path: files[name]})
	}
	if !slices.ContainsFunc(set, func(p *binary) bool { return p.name == c.Name }) {
		return bundle.Artifact{}, fmt.Errorf("%s holds no Linux binary named %s", source, c.Name)
	}
	system, architecture, _ := strings.Cut(platform, "/")
	return b.packFiles(ctx, ocispec.Platform{OS: system, Architecture: architecture}, fmt.Sprintf("%s-%s-%s-%s", c.Name, c.Version, system, architecture), set)
}

// packScript fixes what an editor on Windows does to a script, which would keep it from starting.
func (b *builder) packScript(ctx context.Context, file string) (bundle.Artifact, error) {
	data, err := safetext.ReadFile(b.path(file), releasefile.MaxSize)
	if err != nil {
		return bundle.Artifact{}, err
	}
	text, err := plainText(data)
	if err != nil {
		return bundle.Artifact{}, err
	}
	if !strings.HasPrefix(text, "#!") {
		return bundle.Artifact{}, errors.New("its first line must name the interpreter, such as #!/bin/sh")
	}
	script := &binary{name: names.HostScript, path: filepath.Join(b.scratch, names.HostScript)}
	if err := os.WriteFile(script.path, []byte(text), 0o600); err != nil {
		return bundle.Artifact{}, err
	}
	return b.packFiles(ctx, oci.NoPlatform(), names.HostScript+"-"+string(b.file.Version), []*binary{script})
}

func (b *builder) packFiles(ctx context.Context, platform ocispec.Platform, tag string, files []*binary) (bundle.Artifact, error) {
	if err := parallel.Each(ctx, len(bundleformat.BinaryNames), files, b.packBinary); err != nil {
		return bundle.Artifact{}, err
	}
	return b.addBinarySet(platform, tag, files)
}

// addBinarySet makes one artifact of packed binaries.
func (b *builder) addBinarySet(platform ocispec.Platform, tag string, set []*binary) (bundle.Artifact, error) {
	var layers []oci.Layer
	for _, p := range set {
		layers = append(layers, p.layer)
	}
	manifest, config, err := oci.NewImage(platform, layers...)
	if err != nil {
		return bundle.Artifact{}, err
	}
	b.AddBlobs(manifest, config)
	return newArtifact(names.ProgramsPath, tag, manifest.Descriptor), nil
}
