package record

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// The bounds in the CRD.
const (
	maxCancelled = 64
	maxSnapshots = 32
)

// Scheduled is an update that a schedule has begun.
type Scheduled struct {
	v1.Target
	// Update identifies the ShturvalUpdate, as deleting that ends the update.
	Update types.UID `json:"update"`
}

// Cancel remembers versions that no schedule may start again.
func (r *Record) Cancel(versions ...string) {
	for _, version := range versions {
		if versionmap.Older(r.Current, version) && !slices.Contains(r.Cancelled, version) {
			r.Cancelled = append(r.Cancelled, version)
		}
	}
	r.Cancelled = r.Cancelled[max(0, len(r.Cancelled)-maxCancelled):]
}

// uncancel forgets the versions up to one that is on its way in.
func (r *Record) uncancel(upTo string) {
	r.Cancelled = slices.DeleteFunc(r.Cancelled, func(version string) bool { return !versionmap.Older(upTo, version) })
}

// AddSnapshot lists a new snapshot, and no longer those that its node has removed for it.
func (r *Record) AddSnapshot(snapshot v1.EtcdSnapshot) {
	paths := []string{snapshot.Path}
	for _, s := range r.Snapshots {
		if s.Node == snapshot.Node && s.Path == snapshot.Path {
			return
		} else if s.Node == snapshot.Node {
			paths = append(paths, s.Path)
		}
	}
	kept := hosttask.KeepSnapshots(paths)
	older := slices.DeleteFunc(r.Snapshots, func(s v1.EtcdSnapshot) bool { return s.Node == snapshot.Node && !slices.Contains(kept, s.Path) })
	r.Snapshots = slices.Insert(older[:min(len(older), maxSnapshots-1)], 0, snapshot)
}
