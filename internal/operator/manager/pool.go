package manager

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// PatchPoolStatus writes only what edit changes. The counts, the cycle and the repairs each have their own controller.
func PatchPoolStatus(ctx context.Context, c client.StatusClient, pool *v1.ShturvalNodePool, edit func(*v1.ShturvalNodePoolStatus)) error {
	patch := client.MergeFrom(pool.DeepCopy())
	edit(&pool.Status)
	if err := c.Status().Patch(ctx, pool, patch); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write the status of pool %s: %w", pool.Name, err)
	}
	return nil
}
