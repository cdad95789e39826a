package update

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// readMap reads each revision once, and none with which the running hop has been checked.
func (o *observer) readMap(ctx context.Context, s *snapshot) (*versionmap.Map, error) {
	polled := s.channel.MapRevision
	if polled <= s.record.MapRevision {
		return nil, nil
	}
	if o.versions == nil || o.versions.Revision != polled {
		stored, err := source.ReadStored(ctx, o.live)
		if err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		o.versions = stored.Map
	}
	return o.versions, nil
}

// withdrawnSinceChecked returns the publisher's reason, for which a running hop stops. The checks then run, as for any hop
// that has stopped, and name the way forward. A hop with nothing left to do is recorded all the same.
func (w desiredState) withdrawnSinceChecked(versions *versionmap.Map) string {
	rec := w.record
	if versions == nil || versions.Revision <= rec.MapRevision || rec.Stage() == nil || w.update.Spec.Waives(v1.CheckWithdrawal, rec.Target()) {
		return ""
	}
	entry, _ := versions.Find(rec.Floor())
	return entry.Withdrawn
}
