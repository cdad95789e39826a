package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/cache"
)

var (
	condaVersions = map[string]string{"oras": "1.2.3", "skopeo": "1.22.0"}
	versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)
)

func registryBinary(major string) string { return "distribution " + major }

func (b *bench) findBinaries(ctx context.Context) error {
	// stm builds the bundles and fills the registries, even where it is not measured.
	names := slices.Compact(append([]string{stm}, b.tools...))
	for _, major := range b.registries {
		names = append(names, registryBinary(major))
	}
	for _, name := range names {
		path, err := b.findBinary(ctx, name)
		if err != nil {
			return fmt.Errorf("find %s: %w", name, err)
		}
		if b.binaries[name], err = filepath.Abs(path); err != nil {
			return err
		}
		if name == least {
			continue
		}
		version, err := versionOf(ctx, name, b.binaries[name])
		if err != nil {
			return err
		}
		b.versions = append(b.versions, strings.Fields(name)[0]+" "+version)
	}
	return nil
}

func (b *bench) findBinary(ctx context.Context, name string) (string, error) {
	switch name {
	case stm:
		if b.stm != "" {
			return b.stm, nil
		}
		return binaries.Build(ctx, stm)
	case registryBinary("3"):
		return binaries.BuildPackage(ctx, "./test/bench/distribution")
	case least:
		return binaries.BuildPackage(ctx, "./test/bench/least")
	case registryBinary("2"):
		return fromDebian("docker-registry")
	case floor:
		return fromDebian("curl")
	}
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	if version, pinned := condaVersions[name]; pinned {
		return fromConda(ctx, name, version)
	}
	return binaries.Tool(ctx, name)
}

func fromDebian(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%w; run apt-get install %s", err, name)
	}
	return path, nil
}

// fromConda keeps only the binary, which is static.
func fromConda(ctx context.Context, name, version string) (string, error) {
	dir, err := cache.Path("bench/" + name + "-" + version)
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, name), cache.Fill(ctx, dir, func(partial string) error {
		log.Printf("Fetching %s %s into %s", name, version, dir)
		prefix := filepath.Join(partial, "environment")
		create := exec.CommandContext(ctx, "micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", name+"=="+version)
		if out, err := create.CombinedOutput(); err != nil {
			return fmt.Errorf("%w; put %s or micromamba on PATH, or leave it out with -tools\n%s", err, name, out)
		}
		if err := os.Rename(filepath.Join(prefix, "bin", name), filepath.Join(partial, name)); err != nil {
			return err
		}
		return os.RemoveAll(prefix)
	})
}

func versionOf(ctx context.Context, name, path string) (string, error) {
	argument := "--version"
	if slices.Contains([]string{stm, "oras", "crane"}, name) {
		argument = "version"
	}
	out, err := exec.CommandContext(ctx, path, argument).Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", path, argument, err)
	}
	first, _, _ := strings.Cut(strings.TrimPrefix(string(out), path), "\n")
	if number := versionNumber.FindString(first); number != "" && name != stm {
		return number, nil
	}
	return strings.TrimSpace(strings.TrimPrefix(first, name)), nil
}
