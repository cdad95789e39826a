package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror"
)

func newMirrorConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config REGISTRY/PREFIX --dir DIR",
		Short: "Write the settings with which containerd and kubeadm use a mirror",
		Long: "Write containerd's hosts.toml files for a mirror and for each registry that its images came from, and kubeadm's\n" +
			"image repository. Name the mirror as the nodes reach it.",
		Example: "  stm mirror config registry.example.com/platform --dir certs.d --key cosign.pub --ca-file ca.pem",
	}
	flags := addMirrorFlags(cmd)
	var access mirror.NodeAccess
	dir := cmd.Flags().String("dir", "", "`DIR` to write to, laid out as /etc/containerd/certs.d")
	overwrite := cmd.Flags().Bool("overwrite", false, "replace files that exist with other content")
	cmd.Flags().StringVar(&access.CertFile, "node-cert", "", "`PATH` on the nodes of their client certificate")
	cmd.Flags().StringVar(&access.KeyFile, "node-key", "", "`PATH` on the nodes of that certificate's key")
	cmd.Flags().BoolVar(&access.NoFallback, "no-fallback", false, "never ask an image's own registry, for a tag or for what the mirror lacks")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *dir == "":
			return usageErrorf("say where to write with --dir")
		case access.CertFile+access.KeyFile != "" && (!path.IsAbs(access.CertFile) || !path.IsAbs(access.KeyFile)):
			return usageErrorf("give --node-cert and --node-key together, as absolute paths on the nodes")
		}
		return flags.run(cmd, args[0], func(ctx context.Context, m openMirror) error {
			access.PlainHTTP, access.CA = m.registry.PlainHTTP, m.registry.CA
			config, err := m.NodeConfig(ctx, m.keys, access)
			if err != nil {
				return err
			}
			if err := config.Write(*dir, *overwrite); errors.Is(err, mirror.ErrFileDiffers) {
				return fmt.Errorf("%w; write to another --dir and compare, or pass --overwrite", err)
			} else if err != nil {
				return err
			}
			warnAboutNodes(cmd, m.registry, access)
			return flags.output.print(cmd, config, func(w io.Writer) { writeNodeConfig(w, config, *dir) })
		})
	}
	return cmd
}

func warnAboutNodes(cmd *cobra.Command, r bundle.Registry, access mirror.NodeAccess) {
	if location, err := registry.ParseLocation(r.Location); err == nil && location.Loopback() {
		cmd.PrintErrf("Warning: only this machine reaches %s; for other nodes, name the mirror as they reach it.\n", location.Host)
	}
	switch {
	case access.PlainHTTP && access.CertFile != "":
		cmd.PrintErrln("Warning: the mirror speaks plain HTTP, so the nodes' client certificate was left out.")
	case !access.PlainHTTP && access.CertFile == "" && len(r.ClientCert) > 0:
		cmd.PrintErrln("Warning: your client certificate is not copied; name the nodes' own with --node-cert and --node-key.")
	}
}

func writeNodeConfig(w io.Writer, c *mirror.NodeConfig, dir string) {
	for _, file := range c.Files {
		fmt.Fprintf(w, "%-9s  %s\n", file.State, filepath.Join(dir, file.Path))
	}
	if len(c.Unserved) > 0 {
		fmt.Fprintln(w, "\nThe redirect cannot serve these images, as the mirror has them at another path. Updates are not affected.")
	}
	for _, image := range c.Unserved {
		fmt.Fprintf(w, "  %s: use %s\n", image.Ref, image.Use)
	}
	fmt.Fprintln(w, "\nOn each node, copy the folders to /etc/containerd/certs.d. In containerd's config.toml, make that the registry's")
	fmt.Fprintln(w, "config_path, and add the mirror's login if it has one. Restart containerd if you change config.toml.")
	if c.SandboxImage != "" {
		fmt.Fprintf(w, "The sandbox image to set there is %s.\n", c.SandboxImage)
	}
	fmt.Fprintf(w, "\nFor a new cluster, merge %s into the file for kubeadm init --config. For a running one, run\n", filepath.Join(dir, mirror.KubeadmFile))
	fmt.Fprintf(w, "  kubectl -n kube-system edit configmap kubeadm-config\nand set this in its ClusterConfiguration, for the next update to use:\n  imageRepository: %q\n", c.ImageRepository)
	if !c.SignaturesChecked {
		fmt.Fprintln(w, "\nSignatures were not checked, as no --key was given.")
	}
}
