//go:build unix

package host

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/internal/oci/names"
)

func TestAFailedScriptKeepsItsSecretsOnTheHost(t *testing.T) {
	var log strings.Builder
	n := newNode(t, "1.35.0", "")
	n.Log, n.task.Script = &log, digest.FromString("script")
	script(t, filepath.Join(n.staged(n.task.Script), names.HostScript), "set -x; REPO_TOKEN=hunter2; echo no such package; exit 3")
	err := n.runScript(t.Context(), n.task)
	if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "no such package") {
		t.Errorf("got %v, want the cause without the token", err)
	}
	if !strings.Contains(log.String(), "REPO_TOKEN=hunter2") {
		t.Errorf("the host's log has only %q", log.String())
	}
}
