package helm

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// The marks by which Helm knows a release's objects.
const (
	managedByLabel       = "app.kubernetes.io/managed-by"
	releaseNameMark      = "meta.helm.sh/release-name"
	releaseNamespaceMark = "meta.helm.sh/release-namespace"
)

func (c *cluster) idsOf(objects []object) sets.Set[operands.Ref] {
	ids := sets.New[operands.Ref]()
	for _, o := range objects {
		ids.Insert(c.idOf(o))
	}
	return ids
}

// renders reports whether a Helm release is installed and has an object in its manifest. The marks on what it has left outlast that.
func (c *cluster) renders(ctx context.Context, name Name, id operands.Ref) (bool, error) {
	if ids, known := c.rendered[name]; known {
		return ids.Has(id), nil
	}
	stored, err := c.listStored(ctx, name.Namespace)
	if err != nil {
		return false, err
	}
	h, err := c.readHistory(ctx, stored[name])
	var objects []object
	if err == nil && h.last() != nil {
		objects, err = objectsOf(h.last(), h.live().Manifest)
	}
	if err != nil {
		return false, fmt.Errorf("read Helm release %s: %w", name, err)
	}
	c.rendered[name] = c.idsOf(flatten(objects))
	return c.rendered[name].Has(id), nil
}

// abandoned reports whether an existing object is data that its release has left, so that the next one to render it may have it.
// A claim or a volume with Helm's keep policy is not: a person's uninstall leaves those too.
func (c *cluster) abandoned(ctx context.Context, o object) (bool, error) {
	asked := hasKeepPolicy(o) && !shared(o)
	if !holdsData(o.Kind) || asked || ownerOf(&o).Name == "" || markedBy(o.ObjectMeta) != "" {
		return false, nil
	}
	rendered, err := c.renders(ctx, ownerOf(&o), c.idOf(o))
	return !rendered && err == nil, err
}

// takeOver marks the abandoned objects of a manifest as this release's, as Helm adopts no others.
func (s *session) takeOver(ctx context.Context, c *cluster, manifest []object) error {
	existing, err := c.existing(ctx, slices.DeleteFunc(slices.Clone(manifest), func(o object) bool { return !holdsData(o.Kind) }))
	if err != nil {
		return err
	}
	for _, o := range slices.DeleteFunc(existing, func(o object) bool { return ownerOf(&o) == s.name }) {
		abandoned, err := c.abandoned(ctx, o)
		if abandoned {
			marked := o.DeepCopy()
			claim(marked, s.name)
			err = s.Kube.Patch(ctx, marked, client.MergeFromWithOptions(&o.PartialObjectMetadata, client.MergeFromWithOptimisticLock{}), client.FieldOwner(fieldManager))
		}
		if err != nil {
			return fmt.Errorf("take over %s: %w", c.idOf(o), err)
		}
	}
	return nil
}
