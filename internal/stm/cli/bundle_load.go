package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/bundle"
)

func newBundleLoadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load FILE... --to REGISTRY/PREFIX",
		Short: "Upload bundles to registries",
		Long: `Upload bundles to registries. Name their files, their volumes in any order, or a folder of them.
Only what is missing is sent, so running it again resumes or repairs a load.`,
		Example: "  stm bundle load 2.15.0.tar --to registry.example.com/platform --key cosign.pub\n" +
			"  stm bundle load /media/usb --to a.example.com/platform --to b.example.com/platform --dry-run",
	}
	var (
		to      []string
		options bundle.LoadOptions
	)
	addToFlag(cmd, &to)
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "list what would be sent, and write nothing")
	keyPaths := cmd.Flags().StringArray("key", nil, "`FILE` with public keys to check the signatures with; repeat for several")
	flags, output := addRegistryFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, files []string) (err error) {
		switch {
		case len(files) == 0:
			return usageErrorf("name the bundle to load")
		case len(to) == 0:
			return usageErrorf("say where to load it with --to REGISTRY/PREFIX")
		}
		if options.Keys, err = readPublicKeys(*keyPaths); err != nil {
			return err
		}
		t, err := beginTransfer(cmd, flags, to)
		if err != nil {
			return err
		}
		result, err := t.loadFiles(cmd, files, options)
		if result == nil {
			return withFlagAdvice(err)
		}
		return cmp.Or(output.print(cmd, result, func(w io.Writer) { printLoad(w, result) }), err)
	}
	return cmd
}

func (t *transfer) loadFiles(cmd *cobra.Command, files []string, o bundle.LoadOptions) (*bundle.LoadResult, error) {
	bundles, err := openBundles(cmd, files)
	if err != nil {
		return nil, err
	}
	for _, b := range bundles {
		defer func() { _ = b.Close() }()
	}
	return t.load(bundles, o)
}

func printLoad(w io.Writer, result *bundle.LoadResult) {
	printTransfers(w, listDocuments(result.Releases, result.Maps), result.DryRun, result.Registries)
	if !result.SignaturesChecked {
		fmt.Fprintln(w, "Signatures were not checked, as no --key was given. Clusters check them before they update.")
	}
}
