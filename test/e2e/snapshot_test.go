//go:build e2e && linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// checkSnapshot reads the snapshot that the status names with the node's and etcd's own tools.
func (c *cluster) checkSnapshot(ctx context.Context, t *testing.T) {
	var update v1.ShturvalUpdate
	must(t, c.get(ctx, v1.Namespace, v1.Name, &update))
	snapshots := update.Status.EtcdSnapshots
	if len(snapshots) != 1 || snapshots[0].Node != "n1" {
		t.Fatalf("the status names the snapshots %+v, want one on n1", snapshots)
	}
	s := snapshots[0]
	t.Logf("%s: %d bytes, revision %d", s.Path, s.Size, s.Revision)
	if got, want := c.mustRunOn(ctx, t, 1, "stat", "--printf=%s %a", s.Path), fmt.Sprintf("%d 600", s.Size); got != want {
		t.Errorf("its size and mode are %s, want %s", got, want)
	}
	if got := c.mustRunOn(ctx, t, 1, "sha256sum", s.Path); !strings.HasPrefix(got, s.SHA256+" ") {
		t.Errorf("sha256sum prints %s, want %s", got, s.SHA256)
	}
	if got := c.revisionOf(ctx, t, s.Path); got != s.Revision {
		t.Errorf("etcdutl finds revision %d, want %d", got, s.Revision)
	}
	const restored = "/var/tmp/restored"
	c.mustRunOn(ctx, t, 1, "etcdutl", "snapshot", "restore", s.Path, "--data-dir", restored)
	if got := c.revisionOf(ctx, t, restored+"/member/snap/db"); got != s.Revision {
		t.Errorf("the restored database is at revision %d, want %d", got, s.Revision)
	}
	if got := c.mustRunOn(ctx, t, 1, "grep", "--text", "--only-matching", `kubernetesVersion: v[0-9.]*`, s.Path); strings.Contains(got, newKubernetes) || !strings.Contains(got, oldKubernetes) {
		t.Errorf("the snapshot is not from before the upgrade: its kubeadm-config has %s", got)
	}
}

func (c *cluster) revisionOf(ctx context.Context, t *testing.T, file string) int64 {
	t.Helper()
	var status struct{ Revision int64 }
	must(t, json.Unmarshal([]byte(c.mustRunOn(ctx, t, 1, "etcdutl", "snapshot", "status", file, "--write-out=json")), &status))
	return status.Revision
}
