package sandbox_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/internal/oci/ocimage"
	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// cluster is a bare sandbox whose mirror holds text:v1, an image whose binary is not one.
type cluster struct {
	*sandbox.Sandbox
	text digest.Digest
}

// TestSimulatedNodes shares one sandbox, as starting it is most of the cost.
func TestSimulatedNodes(t *testing.T) {
	c := cluster{Sandbox: sandbox.Start(t, sandbox.Options{Bare: true, APIServerArgs: []string{extraAPIServerArg}})}
	c.text = c.push(t, "text:v1", "testdata/pods.yaml")
	c.push(t, "daemon:v1", must(binaries.BuildPackage(t.Context(), "./test/sandbox/testdata/daemon")))
	apply := c.Command(t.Context(), "kubectl", "apply", "--filename", "-")
	apply.Stdin = strings.NewReader(strings.ReplaceAll(string(must(os.ReadFile("testdata/pods.yaml"))), "MIRROR", c.Mirror))
	if out, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Run("ordinary pods", c.testOrdinaryPods)
	t.Run("a pod that really runs", c.testProcess)
	t.Run("failing host tasks", c.testFailingHostTasks)
	t.Run("hand edits", c.testHandEdits)
	t.Run("upgrade", c.testUpgrade)
	t.Run("after the upgrade", c.testAfterUpgrade)
	t.Run("a node that joins and is switched off", c.testJoinAndSwitchOff)
}

func (c cluster) testOrdinaryPods(t *testing.T) {
	const waiting = "{.status.containerStatuses[0].state.waiting.reason}"
	c.await(t, "deployment/server", "{.status.availableReplicas}", "2")
	c.await(t, "job/good", "{.status.succeeded}", "1")
	c.await(t, "job/bad", "{.status.failed}", "1")
	c.await(t, "pod/elsewhere", waiting, "ErrImagePull")
	c.await(t, "pod/no-binary", waiting, "RunContainerError")
	c.await(t, "pod/not-loaded", waiting, "ErrImagePull")
	c.push(t, "text:v2", "testdata/pods.yaml")
	c.await(t, "pod/not-loaded", "{.status.phase}", "Running")
	c.kubectl(t, "delete", "--timeout=1m", "pod/not-loaded", "pod/elsewhere", "pod/no-binary")
}

func (c cluster) testProcess(t *testing.T) {
	const state = "{.status.phase} {.status.containerStatuses[0].ready} {.status.containerStatuses[0].restartCount}"
	home := filepath.Join(c.Dir, "pods", "daemon")
	c.await(t, "pod/daemon", state, "Running false 0")
	if err := os.WriteFile(filepath.Join(home, "ready"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	c.await(t, "pod/daemon", state, "Running true 0")

	_, err := c.Run(t.Context(), "kubectl", "--kubeconfig", filepath.Join(home, "kubeconfig"), "get", "nodes")
	if err == nil || !strings.Contains(err.Error(), `"system:serviceaccount:default:daemon" cannot list`) {
		t.Errorf("listing nodes with the pod's token: %v, want it forbidden", err)
	}
	if killed := c.KillUpdater(); killed != 1 {
		t.Errorf("killed %d processes, want 1", killed)
	}
	c.await(t, "pod/daemon", state, "Running true 1")
	c.kubectl(t, "delete", "--timeout=1m", "pod/daemon")
	const started = "started with daemon hush $(WORD) $(UNSET)\n"
	if logs := c.UpdaterLogs(10); !strings.Contains(logs, started+started+"got SIGTERM\n") {
		t.Errorf("want two starts and a SIGTERM in the logs:\n%s", logs)
	}
}

func TestAPIServerAlone(t *testing.T) {
	if got := must(sandbox.StartAPIServer(t).Client.Discovery().ServerVersion()).GitVersion; got != "v1.33.4" {
		t.Errorf("version = %s, want v1.33.4", got)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (c cluster) push(t *testing.T, ref, binary string) digest.Digest {
	t.Helper()
	dir := t.TempDir()
	spec := ocimage.Spec{Name: "main", Tags: []string{ref}, Binaries: map[string]string{"linux/" + runtime.GOARCH: binary}}
	if err := ocimage.Write(dir, spec); err != nil {
		t.Fatal(err)
	}
	root := must(layout.ImageIndexFromPath(dir))
	id := must(root.IndexManifest()).Manifests[0].Digest
	if err := remote.WriteIndex(must(name.ParseReference(c.Mirror+"/"+ref)), must(root.ImageIndex(id))); err != nil {
		t.Fatal(err)
	}
	return digest.Digest(id.String())
}

func (c cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	out, err := c.Run(t.Context(), "kubectl", args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// await polls until the JSONPath of object, which may be followed by flags, gives want.
func (c cluster) await(t *testing.T, object, path, want string) {
	t.Helper()
	args := append([]string{"get", "--output=jsonpath=" + path}, strings.Fields(object)...)
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		got, err := c.Run(t.Context(), "kubectl", args...)
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s has %s = %q (%v), want %q", object, path, got, err, want)
		}
	}
}
