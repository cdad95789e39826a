package host

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/host/etcdsnapshot"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

const (
	snapshotFolder     = "etcd-snapshots"
	snapshotHeadroom   = 1 << 30
	etcdSilenceTimeout = time.Minute
	kubeadmManifests   = "/etc/kubernetes/manifests"
)

// snapshot changes nothing that runs, so it needs no unit, and a pod that is lost can simply be run again.
func (h machine) snapshot(ctx context.Context, t hosttask.Task, message io.Writer) error {
	member, err := etcdsnapshot.LocalMember(kubeadmManifests)
	if err != nil {
		return err
	}
	store := etcdsnapshot.Store{Dir: filepath.Join(h.Dir, snapshotFolder), Headroom: snapshotHeadroom, SilenceTimeout: etcdSilenceTimeout}
	saved, err := store.Save(ctx, member, t.Version, time.Now())
	if err != nil {
		return err
	}
	fmt.Fprintf(h.Log, "Saved revision %d of etcd in %s\n", saved.Revision, saved.Path)
	return json.NewEncoder(message).Encode(saved)
}
