package cli

import (
	"crypto"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/bundle/build"
)

func newChannelCommand() *cobra.Command {
	publish := &cobra.Command{
		Use:   "publish VERSIONS.yaml --key PRIVATE_KEY (--file FILE | --to REGISTRY/PREFIX)",
		Short: "Sign and publish a version map alone",
		Long: "Sign and publish a version map alone, as to withdraw a release. Raise its revision first.\n" +
			"The key's password comes from " + passwordVariable + " or a prompt.",
		Example: "  stm channel publish versions.yaml --key cosign.key --to registry.example.com/platform\n" +
			"  stm channel publish versions.yaml --key cosign.key --file stable-8.tar",
		Args: oneArg("version map"),
	}
	signAndDeliver(publish, func(t *transfer, files []string, key crypto.Signer) (*bundle.Bundle, error) {
		return build.Map(t.context(), files[0], key)
	})
	cmd := &cobra.Command{Use: "channel", Short: "Publish the version map of a channel"}
	cmd.AddCommand(publish)
	return cmd
}
