// Package samples publishes a small platform the way a publisher would, with the real stm, and
// installs it the way an administrator would. Its images hold real binaries, so the same releases
// serve the sandbox and the lab. Only the lab's have real binaries and images of Kubernetes.
//
// platform/2.14 holds the charts and the release file, platform/2.15 the files that change in 2.15,
// and platform/maps the version map as it was at each release.
package samples

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/cache"
)

// Baseline is the version that most tests start on.
const Baseline = "2.14.0"

// known lists the versions that have a map. 2.13.0 is there for routes of two hops, and is built only on request.
var known = []string{"2.13.0", Baseline, "2.14.1", "2.14.2", "2.15.0"}

// Options say what to build.
type Options struct {
	// Dir is a folder to build afresh in. Without it, the set is shared through the user's cache.
	Dir string
	// KubernetesImages supplies kubeadm's images, and needs Dir and Walk. The default is tiny stand-ins for the sandbox's versions, and for their binaries.
	KubernetesImages func(ctx context.Context, kubernetesVersion string) ([]Image, error)
	Walk             Walk
	// Versions defaults to 2.14.0, 2.14.1, 2.14.2 and 2.15.0. There is a 2.13.0 too.
	Versions []string
}

// Image is an entry of a release file's images.
type Image struct {
	Ref, From string
}

// Set is a number of bundles and the key that signed them. Its files are shared: copy one to change it.
type Set struct {
	// PublicKey and PrivateKey are paths.
	PublicKey, PrivateKey string
	// Password unlocks PrivateKey.
	Password string

	dir                string
	stm, updater, app  string
	updaterChart       string
	walk               Walk
	kubernetesImages   func(context.Context, string) ([]Image, error)
	kubernetesBinaries func(context.Context, string) (string, error)
}

// Build returns the sample platform's bundles.
func Build(ctx context.Context, opts Options) (*Set, error) {
	s := &Set{Password: "sample", updaterChart: updaterChart(binaries.Root()), walk: opts.Walk, kubernetesImages: opts.KubernetesImages, kubernetesBinaries: binaries.Kubernetes}
	if s.kubernetesImages == nil {
		s.walk, s.kubernetesImages, s.kubernetesBinaries = binaries.Sandbox.Versions(), s.standIns, binaries.StandIns
	}
	if err := s.compile(ctx); err != nil {
		return nil, err
	}
	if err := s.chooseDir(ctx, opts); err != nil {
		return nil, err
	}
	keys := filepath.Join(s.dir, "key")
	s.PublicKey, s.PrivateKey = filepath.Join(keys, "cosign.pub"), filepath.Join(keys, "cosign.key")
	if err := errors.Join(
		cache.Fill(ctx, keys, func(dir string) error { return s.run(ctx, dir, "key", "generate") }),
		cache.Fill(ctx, filepath.Join(s.dir, "images"), func(dir string) error { return s.writeImages(dir, known) }),
	); err != nil {
		return nil, err
	}
	if opts.Versions == nil {
		opts.Versions = known[1:]
	}
	return s, s.Add(ctx, opts.Versions...)
}

// Bundle returns the path of a version's bundle, which Build or Add must have been asked for.
func (s *Set) Bundle(version string) string {
	return filepath.Join(s.dir, version, version+".tar")
}

// Add builds the bundles of those versions that the set does not hold yet.
func (s *Set) Add(ctx context.Context, versions ...string) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, version := range versions {
		group.Go(func() error {
			if !slices.Contains(known, version) {
				return fmt.Errorf("the sample platform has no version %s, only %v", version, known)
			}
			return cache.Fill(ctx, filepath.Dir(s.Bundle(version)), func(dir string) error {
				_, err := s.BuildRelease(ctx, dir, Release{Version: version})
				return err
			})
		})
	}
	return group.Wait()
}

func (s *Set) compile(ctx context.Context) (err error) {
	if s.stm, err = binaries.Build(ctx, "stm"); err != nil {
		return err
	}
	if s.updater, err = binaries.Build(ctx, "updater"); err != nil {
		return err
	}
	s.app, err = binaries.BuildPackage(ctx, "./test/samples/app")
	return err
}

var inputs struct {
	sync.Once
	key string
	err error
}

func (s *Set) chooseDir(ctx context.Context, opts Options) (err error) {
	if opts.Dir != "" {
		if s.dir, err = filepath.Abs(filepath.Join(opts.Dir, "sample-platform")); err != nil {
			return err
		}
		return os.RemoveAll(s.dir)
	}
	if opts.KubernetesImages != nil {
		return errors.New("a set with its own Kubernetes images cannot be cached: give it a Dir")
	}
	// The inputs are large, and are compiled once in a process.
	inputs.Do(func() {
		root := binaries.Root()
		inputs.key, inputs.err = fingerprint(s.stm, s.updater, s.app, s.updaterChart,
			filepath.Join(root, "test/samples"), filepath.Join(root, "internal/oci/ocimage"), filepath.Join(root, "test/binaries/versions.go"))
	})
	if inputs.err != nil {
		return inputs.err
	}
	s.dir, err = cache.Claim(ctx, "samples", inputs.key)
	return err
}
