package update

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// heedWithdrawal stops a running hop whose release has been withdrawn. The checks then run, as for any
// hop that has stopped, and name the way forward. It reads each revision of the map once.
func (r *reconciler) heedWithdrawal(ctx context.Context, w desiredState, req request) (request, error) {
	polled := w.channel.MapRevision
	if polled <= w.record.MapRevision {
		return req, nil
	}
	if r.versions == nil || r.versions.Revision != polled {
		stored, err := source.ReadStored(ctx, r.client)
		if err != nil {
			return req, client.IgnoreNotFound(err)
		}
		r.versions = stored.Map
	}
	if why := w.withdrawnSinceChecked(r.versions); why != "" {
		return request{standStill, req.target, checking(fmt.Sprintf("Release %s has been withdrawn (%s), so the update stops", w.record.Floor(), why))}, nil
	}
	return req, nil
}

// withdrawnSinceChecked returns the publisher's reason. A hop with nothing left to do is recorded all the same.
func (w desiredState) withdrawnSinceChecked(versions *versionmap.Map) string {
	rec := w.record
	if versions.Revision <= rec.MapRevision || rec.Stage() == nil || w.update.Spec.Waives(v1.CheckWithdrawal, rec.Target()) {
		return ""
	}
	entry, _ := versions.Find(rec.Floor())
	return entry.Withdrawn
}
