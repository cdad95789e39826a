package sandbox_test

import (
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

func TestPlatformOnOneNodeWithAPrivateMirror(t *testing.T) {
	c := cluster{Sandbox: sandbox.Start(t, sandbox.Options{
		ControlPlanes: 1,
		Mirror:        testregistry.Options{TLS: true, Username: "ann", Password: "secret"},
	})}
	c.await(t, "deployment/web --namespace=web", "{.status.readyReplicas} {..env[*].value}", "2 "+samples.Greeting+" light")
	c.await(t, "persistentvolumeclaim/legacy-logs --namespace=logging", "{.status.phase}", "Bound")
	if _, err := c.Run(t.Context(), "helm", "uninstall", "legacy-logs", "--namespace=logging"); err == nil || !strings.Contains(err.Error(), "legacy-logs-flush") {
		t.Errorf("helm uninstall: %v, want its hook to fail", err)
	}

	if err := c.Load(t.Context(), "2.15.0", "2.14.1"); err != nil {
		t.Errorf("load an older bundle after a newer one: %v", err)
	}

	key, _, err := c.Samples.GenerateKey(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	foreign := must(c.Samples.BuildRelease(t.Context(), t.TempDir(), samples.Release{
		Version:      "3.0.0",
		ReleaseYAML:  "{apiVersion: update.shturval.dev/v1, kind: Release, version: 3.0.0, versionMap: versions.yaml}",
		VersionsYAML: "{apiVersion: update.shturval.dev/v1, kind: VersionMap, channel: stable, revision: 9, releases: [{version: 3.0.0}]}",
		PrivateKey:   key,
	}))
	for bundle, trusted := range map[string]bool{c.Samples.Bundle("2.14.1"): true, foreign: false} {
		if _, err := c.Run(t.Context(), "stm", "bundle", "verify", bundle, "--key", c.Samples.PublicKey); (err == nil) != trusted {
			t.Errorf("verify %s: %v, want trusted = %t", bundle, err, trusted)
		}
	}
}
