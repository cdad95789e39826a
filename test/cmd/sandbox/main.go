// Command sandbox leaves a cluster on platform 2.14.0 running in .sandbox until it is interrupted.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

const instructions = `
The sandbox is on platform 2.14.0 and Kubernetes %s.
%s

The dashboard is at

  %s

Or, in another terminal:

  . %s
  %s
  %s
  %s
  stm update status --watch

$BUNDLES also has 2.14.1.tar and 2.14.2.tar. The updater's logs are in %s.
Press Ctrl-C to stop the sandbox and remove it.
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, filepath.Join(binaries.Root(), ".sandbox"))
	interrupted := ctx.Err() != nil
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
	}
	if err != nil && !interrupted {
		os.Exit(1)
	}
}

func run(ctx context.Context, dir string) (err error) {
	release, err := occupy(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()

	fmt.Println("Starting the sandbox. The first run also downloads Kubernetes and compiles.")
	s, err := sandbox.New(ctx, dir, sandbox.Options{})
	if err != nil {
		return err
	}
	defer s.Close()
	bundles, env := filepath.Join(dir, "bundles"), filepath.Join(dir, "env")
	if err := s.CopyBundles(ctx, bundles, "2.14.1", "2.14.2", "2.15.0"); err != nil {
		return err
	}
	if err := writeEnv(env, s, bundles); err != nil {
		return err
	}
	address, stop, err := s.Dashboard(ctx)
	if err != nil {
		return err
	}
	defer stop()
	fmt.Printf(instructions, binaries.Sandbox.First(), sandbox.Disclaimer, address, quote(env),
		sandbox.LoadCommand, sandbox.RefreshCommand, sandbox.StartCommand, filepath.Join(dir, "pods"))
	<-ctx.Done()
	return os.Remove(env)
}

// occupy makes dir empty and ours. It locks the folder itself, which the kernel
// undoes if we are killed, so what an earlier run left behind is told from a live sandbox.
func occupy(dir string) (release func() error, err error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	case !locked:
		return nil, fmt.Errorf("another sandbox is running in %s; use that one, or stop it with Ctrl-C", dir)
	}
	stale, err := os.ReadDir(dir)
	if len(stale) > 0 {
		fmt.Println("Removing what an earlier sandbox left in", dir)
	}
	for _, entry := range stale {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	return func() error { return errors.Join(os.RemoveAll(dir), lock.Unlock()) }, err
}

// writeEnv renames the file into place, as scripts take its existence to mean "ready".
func writeEnv(path string, s *sandbox.Sandbox, bundles string) error {
	text := fmt.Sprintf("export KUBECONFIG=%s\nexport PATH=%s:\"$PATH\"\nexport MIRROR=%s\nexport BUNDLES=%s\n",
		quote(s.Kubeconfig), quote(s.Bin()), quote(s.Mirror), quote(bundles))
	if err := os.WriteFile(path+".partial", []byte(text), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".partial", path)
}

// quote makes text one word for a POSIX shell.
func quote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
