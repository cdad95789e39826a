package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// prepare changes nothing that runs, and needs no registry where it has been done before.
func (h machine) prepare(ctx context.Context, t hosttask.Task, message io.Writer) error {
	// A host that cannot be updated should fail now, before any node is cordoned.
	k, err := findKubelet(ctx)
	if err != nil {
		return err
	}
	logins := credentials.NewMemoryStore()
	if config := os.Getenv(hosttask.CredentialsVariable); config != "" {
		if logins, err = credentials.NewMemoryStoreFromDockerConfig([]byte(config)); err != nil {
			return errors.New("the channel's pull Secret holds no valid Docker configuration") // err could quote it
		}
	}
	if err := h.stage(ctx, t, logins); err != nil {
		return err
	}
	// This also shows a folder that is mounted noexec, and a binary that does not run on this system.
	for _, name := range nodeBinaries {
		if _, err := binaryVersion(ctx, filepath.Join(h.staged(t.Programs), name)); err != nil {
			return err
		}
	}
	for _, c := range t.Components {
		if err := h.tryComponent(ctx, c); err != nil {
			return fmt.Errorf("host component %s: %w", c.Name, err)
		}
	}
	if err := pull(ctx, t.Images, credentials.Credential(logins)); err != nil || t.Action != hosttask.Prepare || t.SkipTrial {
		return err
	}
	return h.tryBinaries(ctx, t, k, logins, message)
}

func registryOf(t hosttask.Task, logins credentials.Store) bundle.Registry {
	return bundle.Registry{Location: t.Repository, PlainHTTP: t.PlainHTTP, CA: []byte(t.CA), Credentials: registry.Logins(credentials.Credential(logins))}
}

// staged is the folder of an artifact's files. It exists only when all of them are there and verified.
func (h machine) staged(artifact digest.Digest) string {
	return filepath.Join(h.Dir, "programs", artifact.Encoded())
}

// partsOf names the task's artifacts.
func partsOf(t hosttask.Task) map[digest.Digest]string {
	parts := map[digest.Digest]string{t.Programs: "the Kubernetes " + t.Version + " binaries"}
	for _, c := range t.Components {
		parts[c.Files] = c.Name + " " + c.Version
	}
	if t.Script != "" {
		parts[t.Script] = "the host script"
	}
	return parts
}

func (h machine) stage(ctx context.Context, t hosttask.Task, logins credentials.Store) error {
	missing := partsOf(t)
	maps.DeleteFunc(missing, func(d digest.Digest, _ string) bool { _, err := os.Stat(h.staged(d)); return err == nil })
	if len(missing) == 0 {
		return nil
	}
	repository, err := bundle.OpenRepository(registryOf(t, logins))
	if err != nil {
		return err
	}
	defer repository.Close()
	if err := h.clearStage(t); err != nil {
		return err
	}
	for _, d := range slices.Sorted(maps.Keys(missing)) {
		fetch, partial := repository.HostFiles, h.staged(d)+".partial"
		if d == t.Programs {
			fetch = repository.Programs
		}
		if err = fetch(ctx, bundle.Artifact{Path: t.ProgramsPath, Digest: d}, partial); err == nil {
			err = os.Rename(partial, h.staged(d))
		}
		if err != nil {
			return fmt.Errorf("stage %s: %w", missing[d], err)
		}
	}
	return nil
}

// clearStage removes what belongs to an earlier release, or to a download that was cut off.
func (h machine) clearStage(t hosttask.Task) error {
	dirs, err := filepath.Glob(filepath.Join(h.Dir, "programs", "*"))
	for _, dir := range dirs {
		if _, wanted := partsOf(t)[digest.NewDigestFromEncoded(digest.SHA256, filepath.Base(dir))]; !wanted {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return err
}
