package helm

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// keptKinds hold data. A Namespace would take its volumes with it.
var keptKinds = []string{"PersistentVolumeClaim", "PersistentVolume", crdKind, "Namespace"}

// Remove uninstalls a Helm release, even if it is pending or its delete hooks fail. Its volumes and CRDs stay.
func (c Client) Remove(ctx context.Context, name Name, timeout time.Duration) (Result, error) {
	s, err := c.open(name)
	if err != nil || s.last() == nil {
		return Result{}, err
	}
	cluster, err := discover(ctx, c.Config)
	if err != nil {
		return Result{}, err
	}
	if manager, err := cluster.managerOf(ctx, s.live()); err != nil || manager != "" {
		return Result{Left: managedBy(manager)}, err
	}
	if err := s.narrowManifest(ctx, cluster); err != nil {
		return Result{}, err
	}
	if err := s.forget(ctx); err != nil {
		return Result{}, err
	}
	uninstall := action.NewUninstall(s.config)
	uninstall.WaitStrategy, uninstall.Timeout, uninstall.DeletionPropagation = kube.HookOnlyStrategy, timeout, "background"
	if _, err := uninstall.Run(name.Name); err != nil {
		slog.New(c.Log).WarnContext(ctx, "uninstall failed; going on without hooks", "release", name.String(), "error", s.conceal(err))
		// Helm's IgnoreNotFound would also pass over an API server that is down.
		if s, err = c.open(name); err != nil || s.last() == nil {
			return Result{Changed: true}, err
		}
		uninstall.DisableHooks = true
		if _, err := uninstall.Run(name.Name); err != nil {
			return Result{}, s.conceal(err)
		}
	}
	return Result{Changed: true}, nil
}

// narrowManifest makes the latest revision list what the uninstall is to delete. That includes the objects
// of the deployed revision, which an interrupted upgrade leaves behind. It excludes what holds data, and
// kinds that the cluster no longer serves, at which Helm would give up.
func (s *session) narrowManifest(ctx context.Context, cluster *cluster) error {
	last := s.last()
	objects, err := objectsOf(last, s.live().Manifest)
	if err != nil {
		return err
	}
	var documents []string
	listed := map[string]bool{}
	for _, o := range objects {
		gvk := o.GroupVersionKind()
		id := fmt.Sprint(gvk.GroupKind(), client.ObjectKeyFromObject(&o))
		mapping, err := stayingMapping(cluster.mapper, gvk)
		if listed[id] || slices.Contains(keptKinds, o.Kind) || meta.IsNoMatchError(err) {
			continue
		}
		if err == nil && mapping.GroupVersionKind != gvk {
			o, err = o.as(mapping.GroupVersionKind)
		}
		if err == nil && o.GroupVersionKind() == appsv1.SchemeGroupVersion.WithKind("StatefulSet") {
			err = s.retainClaims(ctx, client.ObjectKeyFromObject(&o))
		}
		if err != nil {
			return fmt.Errorf("prepare the removal of %s %s: %w", o.Kind, o.Name, err)
		}
		listed[id] = true
		documents = append(documents, o.text)
	}
	last.Manifest = strings.Join(documents, "\n---\n")
	return s.config.Releases.Update(last)
}

// retainClaims keeps the garbage collector from deleting a StatefulSet's volumes along with it.
func (s *session) retainClaims(ctx context.Context, key client.ObjectKey) error {
	set := &appsv1.StatefulSet{}
	if err := s.Kube.Get(ctx, key, set); err != nil {
		return client.IgnoreNotFound(err)
	}
	patch := client.MergeFrom(set.DeepCopy())
	set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{
		WhenDeleted: appsv1.RetainPersistentVolumeClaimRetentionPolicyType,
		WhenScaled:  appsv1.RetainPersistentVolumeClaimRetentionPolicyType,
	}
	if err := s.Kube.Patch(ctx, set, patch); err != nil {
		return err
	}
	var claims corev1.PersistentVolumeClaimList
	if err := s.Kube.List(ctx, &claims, client.InNamespace(key.Namespace)); err != nil {
		return err
	}
	for _, claim := range claims.Items {
		freed := claim.DeepCopy()
		freed.OwnerReferences = slices.DeleteFunc(freed.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == set.UID })
		if len(freed.OwnerReferences) == len(claim.OwnerReferences) {
			continue
		}
		if err := s.Kube.Patch(ctx, freed, client.MergeFrom(&claim)); err != nil {
			return err
		}
	}
	return nil
}
