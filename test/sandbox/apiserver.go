package sandbox

import (
	"testing"

	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox/controlplane"
)

// StartAPIServer runs only etcd and an API server until the test ends. That is enough for CRDs,
// their CEL rules, and controllers that run inside the test. To share one in a TestMain,
// call controlplane.Start with APIOnly.
func StartAPIServer(t testing.TB) *controlplane.ControlPlane {
	t.Helper()
	c, err := controlplane.Start(t.Context(), controlplane.Options{
		Dir:     t.TempDir(),
		Version: samples.KubernetesVersion(samples.Baseline),
		APIOnly: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}
