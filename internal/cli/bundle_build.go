package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/bundle"
)

type buildResult struct {
	bundle.Contents
	File       string            `json:"file,omitempty"`
	Registries []bundle.Transfer `json:"registries,omitempty"`
}

type buildFlags struct {
	*registryFlags
	key, file string
}

func newBundleBuildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build RELEASE.yaml --key PRIVATE_KEY (--file FILE | --to REGISTRY/PREFIX)",
		Short: "Gather, pin and sign all that a release needs",
		Long:  "Gather, pin and sign all that a release needs. The key's password comes from " + passwordVariable + " or a prompt.",
		Example: "  stm bundle build release.yaml --key cosign.key --file 2.15.0.tar\n" +
			"  stm bundle build release.yaml --key cosign.key --to registry.example.com/platform",
		Args: oneFile("release file"),
	}
	flags := buildFlags{registryFlags: addRegistryFlags(cmd)}
	cmd.Flags().StringVar(&flags.key, "key", "", "`FILE` with the private key to sign with")
	cmd.Flags().StringVar(&flags.file, "file", "", "`FILE` to write the bundle to")
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case flags.key == "":
			return usageErrorf("give the private key with --key; stm key generate makes one")
		case (flags.file == "") == (len(flags.to) == 0):
			return usageErrorf("give either --file or --to")
		}
		result, err := buildBundle(cmd, args[0], flags)
		if err != nil {
			return withFlagAdvice(err)
		}
		printWarnings(cmd, result.Registries)
		return output.print(cmd, result, func(w io.Writer) {
			if result.File != "" {
				fmt.Fprintf(w, "Wrote %s (%s): %s.\n", result.File, byteSize(result.Size), summarize(result.Contents))
			}
			printTransfers(w, summarize(result.Contents), result.Registries)
		})
	}
	return cmd
}

func buildBundle(cmd *cobra.Command, releaseFile string, flags buildFlags) (*buildResult, error) {
	ctx := cmd.Context()
	access, err := flags.access(ctx)
	if err != nil {
		return nil, err
	}
	key, err := readPrivateKey(cmd, flags.key)
	if err != nil {
		return nil, err
	}
	view := newProgressView(cmd.ErrOrStderr())
	defer view.stop()
	b, err := bundle.Build(ctx, releaseFile, bundle.BuildOptions{Key: key, Source: access.registry, CA: access.ca, OnProgress: view.show})
	if err != nil {
		return nil, err
	}
	defer func() { _ = b.Close() }()
	result := &buildResult{Contents: b.Contents(), File: flags.file}
	if flags.file != "" {
		return result, b.WriteFile(ctx, flags.file, view.show)
	}
	loaded, err := bundle.Load(ctx, []*bundle.Bundle{b}, bundle.LoadOptions{To: access.targets, OnProgress: view.show})
	if err != nil {
		return nil, err
	}
	result.Registries = loaded.Registries
	return result, nil
}
