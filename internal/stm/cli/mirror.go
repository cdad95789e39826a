package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror"
)

func newMirrorCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "mirror", Short: "Run, audit and prune the registry that holds the releases"}
	cmd.AddCommand(newMirrorServeCommand(), newMirrorVerifyCommand(), newMirrorConfigCommand(), newMirrorPruneCommand())
	return cmd
}

// mirrorFlags is what the commands that read a mirror share.
type mirrorFlags struct {
	registry *registryFlags
	keyPaths *[]string
	output   *outputFormat
}

func addMirrorFlags(cmd *cobra.Command) mirrorFlags {
	cmd.Args = oneArg("mirror, as REGISTRY/PREFIX")
	return mirrorFlags{
		registry: addRegistryFlags(cmd),
		keyPaths: addPublicKeyFlag(cmd),
		output:   addOutputFlag(cmd),
	}
}

// openMirror is a mirror with all that the flags say about it.
type openMirror struct {
	*mirror.Mirror
	registry bundle.Registry
	keys     bundle.Keys
	view     *progressView
}

func (f mirrorFlags) run(cmd *cobra.Command, location string, work func(context.Context, openMirror) error) error {
	keys, err := readPublicKeys(*f.keyPaths)
	if err != nil {
		return err
	}
	t, err := beginTransfer(cmd, f.registry, []string{location})
	if err != nil {
		return err
	}
	defer t.view.stop()
	m := openMirror{registry: t.targets[0], keys: keys, view: t.view}
	repository, err := bundle.OpenRepository(m.registry)
	if err != nil {
		return withFlagAdvice(err)
	}
	// A registry answers 500 for a damaged manifest, and a client with LongRetry would wait minutes for each.
	client, err := registry.New(registry.Options(m.registry))
	if err != nil {
		return withFlagAdvice(err)
	}
	m.Mirror = mirror.New(repository, client, m.view.show)
	defer m.Close()
	return withFlagAdvice(work(cmd.Context(), m))
}
