package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/shturval-updater/shturval-updater/bundle"
)

// prepare changes nothing that runs, and needs no registry where it has been done before.
func (h Host) prepare(ctx context.Context, t Task) error {
	// A host that cannot be updated should fail now, before any node is cordoned.
	if _, err := kubeletPath(ctx); err != nil {
		return err
	}
	logins := credentials.NewMemoryStore()
	if config := os.Getenv(CredentialsVariable); config != "" {
		var err error
		if logins, err = credentials.NewMemoryStoreFromDockerConfig([]byte(config)); err != nil {
			return errors.New("the channel's pull Secret holds no valid Docker configuration") // err could quote it
		}
	}
	if err := h.stage(ctx, t, logins); err != nil {
		return fmt.Errorf("stage the Kubernetes %s programs: %w", t.Version, err)
	}
	// This also shows a folder that is mounted noexec, and a program that does not run on this system.
	for _, name := range programs {
		if _, err := programVersion(ctx, filepath.Join(h.staged(t), name)); err != nil {
			return err
		}
	}
	return pull(ctx, t.Images, credentials.Credential(logins))
}

// staged is the folder of the task's programs. It exists only when all of them are there and verified.
func (h Host) staged(t Task) string { return filepath.Join(h.Dir, "programs", t.Programs.Encoded()) }

func (h Host) stage(ctx context.Context, t Task, logins credentials.Store) error {
	dir := h.staged(t)
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	repository, err := bundle.OpenRepository(bundle.Registry{
		Location: t.Repository, PlainHTTP: t.PlainHTTP, CA: []byte(t.CA), Credentials: credentials.Credential(logins),
	})
	if err != nil {
		return err
	}
	defer repository.Close()
	// What is staged now belongs to an earlier release, or to a download that was cut off.
	partial := dir + ".partial"
	if err := errors.Join(os.RemoveAll(filepath.Dir(dir)), os.MkdirAll(partial, 0o700)); err != nil {
		return err
	}
	if err := repository.Programs(ctx, bundle.Artifact{Path: t.ProgramsPath, Digest: t.Programs}, partial); err != nil {
		return err
	}
	return os.Rename(partial, dir)
}
