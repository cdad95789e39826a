// Command demo updates a sandbox from platform 2.14.0 to 2.15.0 in view, and removes it again.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// timeout ends a demo that hangs. It begins once the sandbox is up.
const timeout = 10 * time.Minute

// step is a shell command, which is shown exactly as it is run.
type step struct {
	heading, command string
	// want must be in what the command prints.
	want string
	// refused means that the command must fail.
	refused bool
}

var steps = []step{
	{heading: "Before", command: "kubectl version", want: "Server Version: v" + binaries.Sandbox.First()},
	{command: "kubectl get nodes"},
	{command: "helm list --all-namespaces", want: "legacy-logs"},

	{heading: "1. Load the signed bundle into the mirror", command: sandbox.LoadCommand},

	{heading: "2. Have the channel look at the mirror", command: sandbox.RefreshCommand},
	{command: "kubectl -n shturval-update-system wait ShturvalUpdateChannel shturval-update " +
		"--for 'jsonpath={.status.available[0].version}=2.15.0'"},
	{command: "stm update list", want: "2.15.0"},

	{heading: "3. Ask for the version", command: sandbox.StartCommand},
	{command: "stm update status --watch"},

	{heading: "After", command: "kubectl version", want: "Server Version: v" + binaries.Sandbox.Last()},
	{command: "kubectl get nodes", want: "v" + binaries.Sandbox.Last()},
	{command: "helm list --all-namespaces", want: "web-2.15.0"},

	{
		heading: "The API server refuses a downgrade",
		command: strings.Replace(sandbox.StartCommand, "2.15.0", "2.14.0", 1),
		want:    "is invalid",
		refused: true,
	},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	fmt.Println("\nThe cluster went from 2.14.0 to 2.15.0, and has been removed. To type the commands yourself: make sandbox")
}

func run(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "shturval-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	fmt.Println("Starting a cluster on platform 2.14.0. The first run also downloads Kubernetes and compiles.")
	fmt.Println(sandbox.Disclaimer)
	s, err := sandbox.New(ctx, dir, sandbox.Options{})
	if err != nil {
		return err
	}
	defer s.Close()
	bundles := filepath.Join(dir, "bundles")
	if err := s.CopyBundles(ctx, bundles, "2.15.0"); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, step := range steps {
		switch err := step.show(limited, s, bundles); {
		case ctx.Err() != nil:
			return errors.New("interrupted")
		case err != nil:
			return fmt.Errorf("%s: %w\n%s", step.command, err, s.UpdaterLogs(20))
		}
	}
	return nil
}

func (st step) show(ctx context.Context, s *sandbox.Sandbox, bundles string) error {
	if st.heading != "" {
		fmt.Printf("\n# %s\n", st.heading)
	}
	fmt.Printf("\n$ %s\n", st.command)
	cmd := s.Command(ctx, "sh", "-c", "exec "+st.command)
	cmd.Env = append(cmd.Env, "BUNDLES="+bundles)
	// A command whose output is not checked keeps the terminal, for its colors and progress bar.
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	var printed strings.Builder
	if st.want != "" {
		both := io.MultiWriter(os.Stdout, &printed)
		cmd.Stdout, cmd.Stderr = both, both
	}
	switch err := cmd.Run(); {
	case err != nil && !st.refused:
		return err
	case err == nil && st.refused:
		return errors.New("it was not refused")
	case !strings.Contains(printed.String(), st.want):
		return fmt.Errorf("it did not print %q", st.want)
	}
	return nil
}
