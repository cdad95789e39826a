package cli

import (
	"crypto"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/bundle"
)

func newBundleBuildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build RELEASE.yaml --key PRIVATE_KEY (--file FILE | --to REGISTRY/PREFIX)",
		Short: "Gather, pin and sign all that a release needs",
		Long:  "Gather, pin and sign all that a release needs. The key's password comes from " + passwordVariable + " or a prompt.",
		Example: "  stm bundle build release.yaml --key cosign.key --file 2.15.0.tar\n" +
			"  stm bundle build release.yaml --key cosign.key --to registry.example.com/platform",
		Args: oneFile("release file"),
	}
	signAndDeliver(cmd, func(t *transfer, file string, key crypto.Signer) (*bundle.Bundle, error) {
		return bundle.Build(t.context(), file, bundle.BuildOptions{Key: key, Source: t.host, CA: t.common.CA, OnProgress: t.view.show})
	}).addSplit(cmd)
	return cmd
}

// signAndDeliver makes cmd a command that signs what its one argument describes.
func signAndDeliver(cmd *cobra.Command, build func(t *transfer, file string, key crypto.Signer) (*bundle.Bundle, error)) *deliveryFlags {
	flags, keyPath := addDeliveryFlags(cmd), cmd.Flags().String("key", "", "`FILE` with the private key to sign with")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *keyPath == "" {
			return usageErrorf("give the private key with --key; stm key generate makes one")
		}
		return flags.deliver(cmd, func(t *transfer) (*bundle.Bundle, error) {
			key, err := readPrivateKey(cmd, *keyPath)
			if err != nil {
				return nil, err
			}
			return build(t, args[0], key)
		})
	}
	return flags
}
