package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

func TestOccupyClearsAStaleRunAndRefusesASecond(t *testing.T) {
	dir := t.TempDir()
	env := filepath.Join(dir, "env")
	if err := os.WriteFile(env, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	release, err := occupy(dir)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(env); err == nil {
		t.Error("the stale env file is still there")
	}
	if _, err := occupy(dir); err == nil || !strings.Contains(err.Error(), "another sandbox is running") {
		t.Errorf("a second run: %v, want it refused", err)
	}
	if err := release(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder is still there")
	}
}

func TestEnvKeepsPathsAsText(t *testing.T) {
	const odd = `/home/o'neil/my $files`
	env := filepath.Join(t.TempDir(), "env")
	if err := writeEnv(env, &sandbox.Sandbox{Dir: odd, Kubeconfig: odd, Mirror: "127.0.0.1:1/platform"}, odd); err != nil {
		t.Fatal(err)
	}
	got, err := exec.CommandContext(t.Context(), "sh", "-c", `. "$0" && printenv KUBECONFIG MIRROR BUNDLES PATH`, env).Output()
	want := odd + "\n127.0.0.1:1/platform\n" + odd + "\n" + odd + "/bin:" + os.Getenv("PATH") + "\n"
	if err != nil || string(got) != want {
		t.Errorf("the shell has %q (%v), want %q", got, err, want)
	}
}
