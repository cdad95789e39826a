package samples

import (
	"context"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/shturval-updater/shturval-updater/internal/oci/ocimage"
	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/cache"
)

const hostPlatform = "linux/" + runtime.GOARCH

// writeImages writes a layout for each image that the charts use, with a tag for each version.
func (s *Set) writeImages(dir string, versions []string) error {
	var group errgroup.Group
	write := func(name, binary string) {
		spec := ocimage.Spec{Name: name, Binaries: map[string]string{hostPlatform: binary}, Tags: versions}
		group.Go(func() error { return ocimage.Write(filepath.Join(dir, name), spec) })
	}
	write("updater", s.updater)
	for _, name := range []string{"node-agent", "legacy-logs", "widgets", "web", "web-migrate"} {
		write(name, s.app)
	}
	return group.Wait()
}

// standIns gives each name that kubeadm would pull a small image with a digest of its own.
func (s *Set) standIns(ctx context.Context, kubernetesVersion string) ([]Image, error) {
	kubernetes, err := binaries.Kubernetes(ctx, kubernetesVersion)
	if err != nil {
		return nil, err
	}
	refs, err := exec.CommandContext(ctx, filepath.Join(kubernetes, "kubeadm"),
		"config", "images", "list", "--kubernetes-version", "v"+kubernetesVersion).Output()
	if err != nil {
		return nil, fmt.Errorf("list kubeadm's images: %w", err)
	}
	dir := filepath.Join(s.dir, "kubernetes-"+kubernetesVersion)
	spec := ocimage.Spec{Name: "stand-in", Binaries: map[string]string{hostPlatform: s.app}}
	var images []Image
	for ref := range strings.FieldsSeq(string(refs)) {
		tag := strings.ReplaceAll(path.Base(ref), ":", "-")
		spec.Tags = append(spec.Tags, tag)
		images = append(images, Image{Ref: ref, From: "oci:" + dir + ":" + tag})
	}
	return images, cache.Fill(ctx, dir, func(partial string) error { return ocimage.Write(partial, spec) })
}
