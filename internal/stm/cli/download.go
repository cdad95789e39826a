package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func newDownloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "download VERSION --from REGISTRY/PREFIX --key PUBLIC_KEY (--file FILE | --to REGISTRY/PREFIX)",
		Short: "Fetch a signed release from a registry",
		Long: `Fetch a signed release and the version map from a registry, into a bundle or into other registries.
Everything is verified on the way. If it is interrupted, run it again: it goes on where it stopped.`,
		Example: "  stm download 2.15.0 --from registry.example.com/platform --key cosign.pub --file 2.15.0.tar\n" +
			"  stm download 2.15.0 --from registry.example.com/platform --key cosign.pub --file 2.15.0.tar --since 2.13.2 --split 4GB",
		Args: oneArg("version"),
	}
	var options bundle.DownloadOptions
	from := cmd.Flags().String("from", "", "`REGISTRY/PREFIX` that has the release")
	keyPaths := addPublicKeyFlag(cmd)
	cmd.Flags().StringVar(&options.Channel, "channel", names.DefaultChannel, "`NAME` of the channel whose map is used")
	cmd.Flags().StringVar(&options.Since, "since", "", "installed `VERSION`: take every release on the route from it, and leave out its blobs")
	flags := addDeliveryFlags(cmd)
	flags.addSplit(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, versionErr := versionmap.ParseVersion(args[0])
		_, sinceErr := versionmap.ParseVersion(cmp.Or(options.Since, args[0]))
		switch err := cmp.Or(versionErr, sinceErr); {
		case err != nil:
			return usageError{err}
		case *from == "":
			return usageErrorf("say where the release is with --from REGISTRY/PREFIX")
		case len(*keyPaths) == 0:
			return errNoPublicKey
		}
		return flags.deliver(cmd, func(t *transfer) (b *bundle.Bundle, err error) {
			if options.Keys, err = readPublicKeys(*keyPaths); err != nil {
				return nil, err
			}
			if options.From, err = t.registry(*from); err != nil {
				return nil, err
			}
			options.OnProgress, options.OnWarning = t.view.show, t.warn
			return bundle.Download(t.context(), args[0], options)
		})
	}
	return cmd
}
