package install

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

var singleton = client.ObjectKey{Namespace: v1.Namespace, Name: v1.Name}

// installation is what an earlier run, or the helm binary, has left. Each part is nil if it is absent.
type installation struct {
	namespace  *corev1.Namespace
	deployment *appsv1.Deployment
	channel    *v1.ShturvalUpdateChannel
	update     *v1.ShturvalUpdate
	record     *record.Record
}

// lookUp returns nil for an object, or a kind, that does not exist.
func lookUp[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c client.Reader, key client.ObjectKey) (P, error) {
	object := P(new(T))
	err := c.Get(ctx, key, object)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	}
	return object, err
}

func (p *Plan) observe(ctx context.Context) (err error) {
	f, c := &p.found, p.cluster
	if f.namespace, err = lookUp[corev1.Namespace](ctx, c, client.ObjectKey{Name: v1.Namespace}); err != nil {
		return fmt.Errorf("read the cluster at %s: %w", p.Cluster, err)
	}
	if f.namespace != nil && f.namespace.DeletionTimestamp != nil {
		return fmt.Errorf("namespace %s is being deleted; wait until it is gone", v1.Namespace)
	}
	var errs [3]error
	f.deployment, errs[0] = lookUp[appsv1.Deployment](ctx, c, singleton)
	f.channel, errs[1] = lookUp[v1.ShturvalUpdateChannel](ctx, c, singleton)
	f.update, errs[2] = lookUp[v1.ShturvalUpdate](ctx, c, singleton)
	stored, err := lookUp[corev1.ConfigMap](ctx, c, client.ObjectKey{Namespace: v1.Namespace, Name: record.Name})
	if err := errors.Join(append(errs[:], err)...); err != nil {
		return fmt.Errorf("look for an installed updater: %w", err)
	}
	if stored != nil {
		f.record, err = record.Load(ctx, c)
	}
	return err
}

// unfinished returns the hop that has begun. halfway is true between two releases, when neither describes the cluster,
// and pastUpdater once the hop has brought its updater.
func (f installation) unfinished() (hop v1.Hop, halfway, pastUpdater bool) {
	if f.record == nil {
		return hop, false, false
	}
	hop, halfway = f.record.Hop()
	stage := f.record.Stage()
	return hop, halfway, halfway && (stage == nil || stage.Name != v1.StageUpdater)
}

// chooseVersion believes the cluster's record over the command line, which may be last month's.
func (p *Plan) chooseVersion(context.Context) error {
	f := p.found
	if p.Version = p.opts.Version; f.record == nil {
		return nil
	}
	switch current := f.record.Current; {
	case f.deployment != nil && f.update != nil && f.update.Status.Phase == v1.PhaseUpdating:
		return errors.New("an update is running; wait for its end, or pause it with: stm update pause")
	case versionmap.Older(current, p.Version):
		return fmt.Errorf("the cluster is recorded as being on %[1]s, and installing does not update it; pass --version %[1]s, then run: stm update start %[2]s\n"+
			"If the record is wrong, correct it first:\n  kubectl -n %[3]s patch configmap %[4]s -p '{\"data\":{\"currentVersion\":\"%[2]s\"}}'",
			current, p.Version, v1.Namespace, record.Name)
	case current != p.Version:
		p.note("The cluster is on %s by now, so that release is used in place of %s", current, p.Version)
		p.Version = current
	}
	return nil
}
