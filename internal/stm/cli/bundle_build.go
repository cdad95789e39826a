package cli

import (
	"cmp"
	"crypto"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"helm.sh/helm/v4/pkg/helmpath"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/bundle/build"
	"github.com/shturval-updater/shturval-updater/internal/release/kubebinary"
)

func newBundleBuildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build RELEASE.yaml... --key PRIVATE_KEY (--file FILE | --to REGISTRY/PREFIX)",
		Short: "Gather, pin and sign all that releases need",
		Long: "Gather, pin and sign all that one or more releases need. The key's password comes from " + passwordVariable + " or a prompt.\n" +
			"Logins come from docker login and helm repo add.",
		Example: "  stm bundle build release.yaml --key cosign.key --file 2.15.0.tar\n" +
			"  stm bundle build release-1.0.0.yaml release.yaml --key cosign.key --to registry.example.com/platform --platform linux/amd64",
	}
	flags := addBuildFlags(cmd)
	cmd.Args = flags.check
	signAndDeliver(cmd, func(t *transfer, files []string, key crypto.Signer) (*bundle.Bundle, error) {
		return build.Releases(t.context(), files, build.Options{
			Key: key, Source: t.host, CA: t.common.CA, Platforms: flags.platforms, CacheDir: flags.cache(t),
			HelmRepositories: helmRepositories(),
			OnProgress:       t.view.show, OnWarning: t.warn,
		})
	}).addSplit(cmd)
	return cmd
}

func helmRepositories() string {
	return cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml"))
}

type buildFlags struct {
	platforms []string
	cacheDir  string
	noCache   bool
}

func addBuildFlags(cmd *cobra.Command) *buildFlags {
	var f buildFlags
	cmd.Flags().StringSliceVar(&f.platforms, "platform", nil, "take only the binaries and images for this `PLATFORM`, such as linux/amd64; repeat for several")
	cmd.Flags().StringVar(&f.cacheDir, "cache-dir", "", "`FOLDER` to keep downloads in (default: stm in your cache folder)")
	cmd.Flags().BoolVar(&f.noCache, "no-cache", false, "neither use nor keep downloads")
	return &f
}

func (f *buildFlags) check(_ *cobra.Command, files []string) error {
	switch {
	case len(files) == 0:
		return errors.New("name one release file, or several")
	case f.noCache && f.cacheDir != "":
		return errors.New("give either --cache-dir or --no-cache")
	}
	return kubebinary.CheckPlatforms(f.platforms)
}

func (f *buildFlags) cache(t *transfer) string {
	if f.noCache || f.cacheDir != "" {
		return f.cacheDir
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		t.warn("downloads are not being cached: " + err.Error() + "; pass --cache-dir or --no-cache")
		return ""
	}
	return filepath.Join(dir, "stm")
}

// signAndDeliver makes cmd a command that signs what its arguments describe.
func signAndDeliver(cmd *cobra.Command, build func(t *transfer, files []string, key crypto.Signer) (*bundle.Bundle, error)) *deliveryFlags {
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
			return build(t, args, key)
		})
	}
	return flags
}
