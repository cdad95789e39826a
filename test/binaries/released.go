package binaries

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/shturval-updater/shturval-updater/test/cache"
)

// releasedCommit is version 0.1.0, which wrote format version 1.
const releasedCommit = "420fd96c3dd9b427a38a33a77ac33987c3459a16"

// Released returns a folder with the source of the latest release, and with its stm and updater in bin.
func Released(ctx context.Context) (string, error) {
	dir, err := cache.Path(filepath.Join("released", releasedCommit))
	if err != nil {
		return "", err
	}
	return dir, cache.Fill(ctx, dir, func(partial string) error {
		unpack := exec.CommandContext(ctx, "sh", "-ec", `git -C "$1" archive --output "$PWD/source.tar" "$2"; tar -xf source.tar; rm source.tar`, "sh", Root(), releasedCommit)
		unpack.Dir = partial
		if out, err := unpack.CombinedOutput(); err != nil {
			return fmt.Errorf("unpack commit %s, which needs a clone with the whole history: %w\n%s", releasedCommit, err, out)
		}
		_, err := runGo(ctx, partial, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "bin/", "./cmd/stm", "./cmd/updater")
		return err
	})
}
