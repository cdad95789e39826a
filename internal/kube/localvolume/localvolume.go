// Package localvolume finds the volumes whose data is on a single node, and would be lost with its machine.
package localvolume

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
)

// claims has volumes by the claims that they are bound to.
type claims map[client.ObjectKey]*corev1.PersistentVolume

// Find describes the volumes of which each node has the only copy. It returns them by the node's name.
func Find(ctx context.Context, c client.Reader, nodes []Node) (map[string][]string, error) {
	var (
		at        = newLocator(nodes)
		holders   = map[*corev1.PersistentVolume][]string{}
		deletable = claims{}
		unplaced  = claims{}
	)
	err := kubeclient.Each(ctx, c, &corev1.PersistentVolumeList{}, func(v *corev1.PersistentVolume) error {
		if !holdsData(v) {
			return nil
		}
		selected := at.nodesOf(v)
		if on := lastCopies(selected); len(on) > 0 {
			holders[v] = on
			if v.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
				deletable[claimOf(v)] = v
			}
		}
		if onHost(v) && (v.Spec.NodeAffinity == nil || len(selected) > 1) {
			unplaced[claimOf(v)] = v
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list the PersistentVolumes: %w", err)
	}
	if err := placeByPods(ctx, c, unplaced, holders); err != nil {
		return nil, err
	}
	if err := dropEphemeral(ctx, c, deletable, holders); err != nil {
		return nil, err
	}
	found, err := hostPaths(ctx, c, at)
	if err != nil {
		return nil, err
	}
	for v, on := range holders {
		for _, node := range on {
			found[node] = append(found[node], fmt.Sprintf("PersistentVolume %s (claim %s)", v.Name, claimOf(v)))
		}
	}
	for _, volumes := range found {
		slices.Sort(volumes)
	}
	return found, nil
}

// holdsData is false for a volume that was never claimed, or whose data is to be deleted anyway.
func holdsData(v *corev1.PersistentVolume) bool {
	unwanted := v.Status.Phase == corev1.VolumeReleased || v.Status.Phase == corev1.VolumeFailed
	return v.Spec.ClaimRef != nil && (!unwanted || v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain)
}

func claimOf(v *corev1.PersistentVolume) client.ObjectKey {
	return client.ObjectKey{Namespace: v.Spec.ClaimRef.Namespace, Name: v.Spec.ClaimRef.Name}
}

// placeByPods is for a host's directory that names no node, or several. Its data is wherever a pod has written it.
func placeByPods(ctx context.Context, c client.Reader, unplaced claims, holders map[*corev1.PersistentVolume][]string) error {
	namespaces := map[string]bool{}
	for claim := range unplaced {
		namespaces[claim.Namespace] = true
	}
	for namespace := range namespaces {
		err := kubeclient.Each(ctx, c, &corev1.PodList{}, func(pod *corev1.Pod) error {
			for _, volume := range pod.Spec.Volumes {
				if volume.PersistentVolumeClaim == nil || pod.Spec.NodeName == "" {
					continue
				}
				if v := unplaced[client.ObjectKey{Namespace: namespace, Name: volume.PersistentVolumeClaim.ClaimName}]; v != nil && !slices.Contains(holders[v], pod.Spec.NodeName) {
					holders[v] = append(holders[v], pod.Spec.NodeName)
				}
			}
			return nil
		}, client.InNamespace(namespace))
		if err != nil {
			return fmt.Errorf("list the pods of namespace %s: %w", namespace, err)
		}
	}
	return nil
}

// dropEphemeral leaves out the volumes whose claims go with their pods.
func dropEphemeral(ctx context.Context, c client.Reader, deletable claims, holders map[*corev1.PersistentVolume][]string) error {
	if len(deletable) == 0 {
		return nil
	}
	err := kubeclient.Each(ctx, c, &corev1.PersistentVolumeClaimList{}, func(claim *corev1.PersistentVolumeClaim) error {
		v, owner := deletable[client.ObjectKeyFromObject(claim)], metav1.GetControllerOfNoCopy(claim)
		if v != nil && owner != nil && owner.APIVersion == "v1" && owner.Kind == "Pod" {
			delete(holders, v)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("list the PersistentVolumeClaims: %w", err)
	}
	return nil
}
