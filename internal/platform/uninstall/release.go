package uninstall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
)

func (u *Uninstaller) releaseNodes(ctx context.Context) error {
	m, err := u.machines(ctx)
	if err != nil {
		return err
	}
	return u.drainer.Unmark(ctx, m.unfit())
}

func (u *Uninstaller) releasePods(ctx context.Context) error {
	if err := u.drainer.Sweep(ctx, time.Now(), func() ([]types.UID, error) { return nil, nil }); err != nil {
		return err
	}
	left, err := u.drainer.Isolated(ctx)
	if err != nil || len(left) == 0 {
		return err
	}
	return waiting{"a PDB needs these isolated pods, which a rollout has left without a ReplicaSet: " + report.Names(left), "fix that rollout, or delete them"}
}

func (u *Uninstaller) releaseMachines(ctx context.Context) error {
	m, err := u.machines(ctx)
	if err != nil {
		return err
	}
	if err := u.keepsData(ctx, m); err != nil {
		return err
	}
	for _, machine := range m.Machines {
		if err := m.api.Unhook(ctx, machine, machine.Node != nil && slices.Contains(m.givenUp, machine.Node.Name)); err != nil {
			return err
		}
	}
	for _, owner := range m.Owners {
		if !owner.Borrowed() {
			continue
		}
		if err := m.api.Apply(ctx, owner, clusterapi.HandOver); err != nil {
			return err
		}
	}
	return nil
}

// keepsData refuses to leave a cycle to Cluster API, which would delete a machine that ours holds.
func (u *Uninstaller) keepsData(ctx context.Context, m machines) error {
	if !slices.ContainsFunc(m.Owners, (*clusterapi.Owner).Borrowed) {
		return nil
	}
	if err := m.ReadVolumes(ctx, u.client); err != nil {
		return err
	}
	for _, owner := range m.Owners {
		if loss := owner.LossOnHandOver(); loss != "" {
			return fmt.Errorf("the rollout of %s would be left to Cluster API, and %s", owner, loss)
		}
	}
	return nil
}

func (u *Uninstaller) unlockReleases(ctx context.Context) error {
	names, err := u.helm.Unfinished(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := u.helm.Abandon(name); err != nil {
			return err
		}
	}
	return nil
}

func (u *Uninstaller) releaseObjects(ctx context.Context) error {
	pods, err := u.pods(ctx, client.MatchingLabels{nameLabel: v1.Name})
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if pod.Labels[componentLabel] == hookComponent {
			continue
		}
		if err := u.erase(ctx, &pod); err != nil {
			return err
		}
	}
	// An stm install that was killed leaves the mirror's password in these.
	if err := u.client.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(v1.Namespace), client.HasLabels{nodepod.InstallLabel}); err != nil {
		return fmt.Errorf("delete the Secrets of stm install's pods: %w", err)
	}
	if err := errors.Join(u.removeOperations(ctx), u.forgetRetries(ctx)); err != nil {
		return err
	}
	var pools v1.ShturvalNodePoolList
	if err := u.client.List(ctx, &pools, client.InNamespace(v1.Namespace)); ignoreAbsent(err) != nil {
		return fmt.Errorf("list the pools: %w", err)
	}
	for _, pool := range pools.Items {
		if err := u.dropFinalizers(ctx, &pool); err != nil {
			return err
		}
	}
	return nil
}

func (u *Uninstaller) removeOperations(ctx context.Context) error {
	operations, err := u.operations(ctx)
	if err != nil {
		return err
	}
	for _, op := range operations {
		if err := u.dropFinalizers(ctx, &op); err != nil {
			return err
		}
		if err := u.client.Delete(ctx, &op); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete the operation of node %s: %w", op.Name, err)
		}
	}
	return nil
}

func (u *Uninstaller) forgetRetries(ctx context.Context) error {
	var nodes corev1.NodeList
	if err := u.client.List(ctx, &nodes); err != nil {
		return fmt.Errorf("list nodes: %w", err)
	}
	for _, node := range nodes.Items {
		if _, has := node.Annotations[hosttask.RetriedAnnotation]; !has {
			continue
		}
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, hosttask.RetriedAnnotation))
		if err := u.client.Patch(ctx, &node, patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("remove the annotation %s of node %s: %w", hosttask.RetriedAnnotation, node.Name, err)
		}
	}
	return nil
}

// dropFinalizers leaves those of others.
func (u *Uninstaller) dropFinalizers(ctx context.Context, object client.Object) error {
	others := slices.DeleteFunc(slices.Clone(object.GetFinalizers()), func(f string) bool { return strings.HasPrefix(f, v1.GroupVersion.Group+"/") })
	if len(others) == len(object.GetFinalizers()) {
		return nil
	}
	// An update would drop the fields that only a newer updater knows.
	patch := client.MergeFromWithOptions(object.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	object.SetFinalizers(others)
	if err := u.client.Patch(ctx, object, patch); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("remove the finalizer of %s: %w", object.GetName(), err)
	}
	return nil
}
