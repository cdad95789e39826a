package binaries

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/shturval-updater/shturval-updater/test/cache"
)

// Root returns the folder that holds go.mod.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	if filepath.IsAbs(file) {
		return filepath.Dir(filepath.Dir(filepath.Dir(file)))
	}
	// -trimpath hides where the source was, so ask the go command.
	out, _ := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out)))
}

// Build compiles the command "stm" or "updater" and returns its path.
func Build(ctx context.Context, command string) (string, error) {
	return BuildPackage(ctx, "./cmd/"+command)
}

// built holds the packages that this process has brought up to date.
var built sync.Map

// BuildPackage compiles a main package, given as "./path" from Root, and returns the binary's path.
// All processes share that path, where the go command leaves a binary that is up to date alone.
func BuildPackage(ctx context.Context, pkg string) (string, error) {
	return buildIn(ctx, Root(), pkg, path.Base(pkg))
}

// RecentEtcd compiles the etcd that tools/etcd pins. Only with one as new does the API server answer a consistent list from its cache.
func RecentEtcd(ctx context.Context) (string, error) {
	return buildIn(ctx, filepath.Join(Root(), "tools", "etcd"), "go.etcd.io/etcd/server/v3", "etcd")
}

func buildIn(ctx context.Context, module, pkg, name string, env ...string) (string, error) {
	checkout := sha256.Sum256([]byte(Root()))
	binary, err := cache.Path(fmt.Sprintf("build/%x/%s", checkout[:8], name))
	if err != nil {
		return "", err
	}
	return binary, cache.Locked(ctx, binary, func() error {
		if _, done := built.Load(binary); done {
			return nil
		}
		// Without the VCS stamp a commit changes nothing; without symbols linking takes half the time.
		build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, pkg)
		// The lab's images have no C library.
		build.Dir, build.Env = module, append(append(os.Environ(), "CGO_ENABLED=0"), env...)
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("go build %s: %w\n%s", pkg, err, out)
		}
		built.Store(binary, true)
		listSources()
		return nil
	})
}

// listSources opens the source folders. go test reuses a result until something that the test
// process itself opened has changed, and does not see what the compiler read.
func listSources() {
	_ = fs.WalkDir(os.DirFS(Root()), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", ".sandbox", "bin", "dist", "docs"}, name) {
			return fs.SkipDir
		}
		return nil
	})
}
