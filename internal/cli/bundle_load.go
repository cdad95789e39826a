package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/bundle"
)

func newBundleLoadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "load FILE... --to REGISTRY/PREFIX",
		Short:   "Upload bundles to a registry",
		Long:    "Upload bundles to a registry. Only what is missing is sent, so running it again resumes or repairs a load.",
		Example: "  stm bundle load 2.15.0.tar --to registry.example.com/platform --key cosign.pub",
	}
	flags := addRegistryFlags(cmd)
	keyPaths := cmd.Flags().StringArray("key", nil, "`FILE` with public keys to check the signatures with; repeat for several")
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		switch {
		case len(files) == 0:
			return usageErrorf("name the bundle to load")
		case len(flags.to) == 0:
			return usageErrorf("say where to load it with --to REGISTRY/PREFIX")
		}
		result, err := loadBundles(cmd, files, *keyPaths, flags)
		if err != nil {
			return withFlagAdvice(err)
		}
		printWarnings(cmd, result.Registries)
		return output.print(cmd, result, func(w io.Writer) {
			printTransfers(w, listDocuments(result.Releases, result.Maps), result.Registries)
			if !result.SignaturesChecked {
				fmt.Fprintln(w, "Signatures were not checked, as no --key was given. Clusters check them before they update.")
			}
		})
	}
	return cmd
}

func loadBundles(cmd *cobra.Command, files, keyPaths []string, flags *registryFlags) (*bundle.LoadResult, error) {
	keys, err := readPublicKeys(keyPaths)
	if err != nil {
		return nil, err
	}
	access, err := flags.access(cmd.Context())
	if err != nil {
		return nil, err
	}
	var bundles []*bundle.Bundle
	for _, file := range files {
		b, err := bundle.Open(cmd.Context(), file)
		if err != nil {
			return nil, err
		}
		defer func() { _ = b.Close() }()
		bundles = append(bundles, b)
	}
	view := newProgressView(cmd.ErrOrStderr())
	defer view.stop()
	return bundle.Load(cmd.Context(), bundles, bundle.LoadOptions{To: access.targets, Keys: keys, OnProgress: view.show})
}

func printWarnings(cmd *cobra.Command, transfers []bundle.Transfer) {
	for _, transfer := range transfers {
		for _, warning := range transfer.Warnings {
			cmd.PrintErrln("Warning:", warning)
		}
	}
}

func printTransfers(w io.Writer, documents string, transfers []bundle.Transfer) {
	for _, t := range transfers {
		if t.UploadedBlobs+t.MountedBlobs+t.WrittenTags == 0 {
			fmt.Fprintf(w, "%s already has %s. Nothing was written.\n", t.Location, documents)
			continue
		}
		fmt.Fprintf(w, "Loaded %s into %s.\nBlobs: %d uploaded (%s), %d mounted, %d already there.\n",
			documents, t.Location, t.UploadedBlobs, byteSize(t.UploadedBytes), t.MountedBlobs, t.PresentBlobs)
	}
}
