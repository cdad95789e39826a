package binaries

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"

	"github.com/shturval-updater/shturval-updater/test/cache"
)

// StandIns returns a folder whose kubeadm, kubelet and kubectl have only the version, and a fiftieth of the real ones' size.
func StandIns(ctx context.Context, version string) (string, error) {
	dir, err := cache.Path(filepath.Join("binaries", "stand-ins-"+version+"-"+runtime.GOARCH))
	if err != nil {
		return "", err
	}
	return dir, cache.Fill(ctx, dir, func(partial string) (err error) {
		// The names keep the three apart, as in a real release.
		for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
			_, built := runGo(ctx, Root(), "build", "-buildvcs=false", "-ldflags=-s -w -buildid="+name+" -X main.version=v"+version, "-o", filepath.Join(partial, name), "./test/binaries/standin")
			err = errors.Join(err, built)
		}
		return err
	})
}
