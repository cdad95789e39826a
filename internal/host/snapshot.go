package host

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/etcdsnapshot"
)

const (
	snapshotFolder   = "etcd-snapshots"
	snapshotHeadroom = 1 << 30
	etcdPatience     = time.Minute
	kubeadmManifests = "/etc/kubernetes/manifests"
)

// KeptSnapshots takes the paths of one node's snapshots, newest first, and returns those that the node keeps.
func KeptSnapshots(paths []string) []string { return etcdsnapshot.Keep(paths) }

// SnapshotPath is where a node saves the snapshot that precedes a Kubernetes version.
func SnapshotPath(version string, at time.Time) string {
	return path.Join(defaultDir, snapshotFolder, etcdsnapshot.Name(version, at))
}

// snapshot changes nothing that runs, so it needs no unit, and a pod that is lost can simply be run again.
func (h Host) snapshot(ctx context.Context, t Task, message io.Writer) error {
	member, err := etcdsnapshot.LocalMember(kubeadmManifests)
	if err != nil {
		return err
	}
	store := etcdsnapshot.Store{Dir: filepath.Join(h.Dir, snapshotFolder), Headroom: snapshotHeadroom, Patience: etcdPatience}
	saved, err := store.Save(ctx, member, t.Version, time.Now())
	if err != nil {
		return err
	}
	fmt.Fprintf(h.Log, "Saved revision %d of etcd in %s\n", saved.Revision, saved.Path)
	return json.NewEncoder(message).Encode(saved)
}
