package helm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

var (
	replicasPath = fieldPath{"spec", "replicas"}
	storagePath  = fieldPath{"spec", "resources", "requests", "storage"}
	scalingKinds = []string{"Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"}
)

// size is a count of replicas or a claim's request that stays as it is. It goes into the request, and not into the revision:
// that keeps what the chart says, so that the next upgrade can tell the two apart again.
type size struct {
	path fieldPath
	// live is an int64 or a string. chart is nil where the chart no longer sets it.
	live, chart any
}

func (s size) String() string {
	if s.chart == nil {
		return fmt.Sprintf("%s stays at %v, which the chart does not set", s.path, s.live)
	}
	return fmt.Sprintf("%s stays at %v, where the chart says %v", s.path, s.live, s.chart)
}

func resize(o *unstructured.Unstructured, sizes []size) {
	for _, s := range sizes {
		_ = unstructured.SetNestedField(o.Object, s.live, s.path...) // The API server refuses an object that has no table there.
	}
}

// keptCount is a size as an attempt stores it.
type keptCount struct {
	Path     fieldPath `json:"path"`
	Replicas int64     `json:"replicas"`
}

// keepCounts adds to an object's sizes the counts that the hook of a failed revision has taken away, and notes them all for the next.
func (a *attempt) keepCounts(id operands.Ref, live *unstructured.Unstructured, sizes []size) []size {
	if a == nil {
		return sizes
	}
	for _, c := range a.Counts[id.String()] {
		var now int64
		if live != nil {
			now, _ = countAt(live, c.Path)
		}
		if now == 0 && !slices.ContainsFunc(sizes, func(s size) bool { return slices.Equal(s.path, c.Path) }) {
			sizes = append(sizes, size{path: c.Path, live: c.Replicas})
		}
	}
	delete(a.Counts, id.String())
	for _, s := range sizes {
		if replicas, is := s.live.(int64); is {
			if a.Counts == nil {
				a.Counts = map[string][]keptCount{}
			}
			a.Counts[id.String()] = append(a.Counts[id.String()], keptCount{s.path, replicas})
		}
	}
	return sizes
}

// scaler finds the sizes that a person or an autoscaler has set on the objects of one release.
type scaler struct {
	cluster *cluster
	// stored has each object as the revision in force renders it, and as later ones do that may have been applied in part.
	stored map[operands.Ref][]object
	// revives is true if a count of 0 is not the desired state.
	revives bool
	// scalePaths has a path for each custom kind, which is empty without a scale subresource.
	scalePaths map[schema.GroupVersionKind]fieldPath
}

// newScaler takes the pre-upgrade hooks of the next revision.
func newScaler(c *cluster, h history, hooks []object, w Wanted) *scaler {
	s := &scaler{cluster: c, stored: map[operands.Ref][]object{}, scalePaths: map[schema.GroupVersionKind]fieldPath{}}
	if h.last() == nil {
		return s
	}
	// An attempt that failed may have left what its hook has scaled down. Whoever gives settings wants the release to run.
	s.revives = mayScale(hooks) && h.last().Info.Status != common.StatusDeployed || len(w.Settings) > 0
	for _, r := range h.sinceDeployed() {
		for _, o := range slices.DeleteFunc(flatten(manifestOf(r)), func(o object) bool { return !hasSize(o.GroupVersionKind().GroupKind()) }) {
			s.stored[c.idOf(o)] = append(s.stored[c.idOf(o)], o)
		}
	}
	return s
}

func (h history) sinceDeployed() []*release.Release {
	return h[max(0, slices.IndexFunc(h, func(r *release.Release) bool { return r == h.live() && r.Info.Status == common.StatusDeployed })):]
}

func hasSize(kind schema.GroupKind) bool {
	return !isBuiltIn(kind.Group) || kind.Kind == claimKind || slices.Contains(scalingKinds, kind.Kind)
}

// mayScale reports whether a hook speaks of scaling, as one does that stops a workload for a migration.
func mayScale(hooks []object) bool {
	return slices.ContainsFunc(hooks, func(hook object) bool {
		return !slices.Contains(scalingKinds, hook.Kind) && wordsOf(hook.text).HasAny("scale", "replicas")
	})
}

// kept returns the sizes of a live object, which may be nil, that the wanted one must not change.
func (s *scaler) kept(ctx context.Context, id operands.Ref, wanted, live *unstructured.Unstructured) (sizes []size, err error) {
	switch {
	case live == nil || !hasSize(id.GroupKind):
		return nil, nil
	case id.GroupKind == claimGVK.GroupKind():
		return grown(wanted, live), nil
	}
	paths, err := s.countPaths(ctx, live)
	if err != nil {
		return nil, unreadError{fmt.Errorf("read the CRD of %s: %w", id, err)}
	}
	for _, path := range paths {
		if c, has := s.countOf(id, path, wanted, live); has && c.stays() && (c.live > 0 || !s.revives) {
			kept := size{path: path, live: c.live}
			if c.wanted != nil {
				kept.chart = *c.wanted
			}
			sizes = append(sizes, kept)
		}
	}
	return sizes, nil
}

// grown keeps the request of a claim that has been expanded, as none can shrink.
func grown(wanted, live *unstructured.Unstructured) []size {
	wants, _, _ := unstructured.NestedString(wanted.Object, storagePath...)
	has, _, _ := unstructured.NestedString(live.Object, storagePath...)
	less, wantsErr := resource.ParseQuantity(wants)
	more, hasErr := resource.ParseQuantity(has)
	if wantsErr != nil || hasErr != nil || more.Cmp(less) <= 0 {
		return nil
	}
	return []size{{storagePath, has, wants}}
}

// count is what is known about one count of replicas.
type count struct {
	live   int64
	wanted *int64
	// stored are the counts that recent revisions give.
	stored []int64
	// byHelm and byOthers tell who manages the field.
	byHelm, byOthers bool
	builtIn          bool
}

// stays decides that the live count is to be sent in place of the chart's.
func (c count) stays() bool {
	edited := !slices.Contains(c.stored, c.live) && (len(c.stored) > 0 || c.byOthers)
	switch {
	case c.wanted == nil:
		// Helm would remove the field, and a workload would fall to one replica.
		return (edited || c.builtIn && c.live != 1) && (c.byHelm || len(c.stored) > 0)
	case *c.wanted == c.live:
		return false
	}
	// A count that is both the old chart's and a person's may be raised, but not cut.
	return edited || c.byOthers && *c.wanted < c.live
}

func (s *scaler) countOf(id operands.Ref, path fieldPath, wanted, live *unstructured.Unstructured) (c count, has bool) {
	if c.live, has = countAt(live, path); !has {
		return c, false
	}
	if n, sets := countAt(wanted, path); sets {
		c.wanted = &n
	} else if len(path) > len(replicasPath) && !path[:len(path)-1].isSetIn(wanted.Object) {
		return c, false // The chart does without the whole component.
	}
	for _, o := range s.stored[id] {
		if stored, err := o.decode(id); err == nil {
			if n, sets := countAt(stored, path); sets {
				c.stored = append(c.stored, n)
			}
		}
	}
	helms, others := managedFields(live)
	c.byHelm, c.builtIn = helms.Has(path.managed()), isBuiltIn(id.Group)
	for _, fields := range others {
		c.byOthers = c.byOthers || fields.Has(path.managed())
	}
	return c, true
}

func countAt(o *unstructured.Unstructured, path fieldPath) (int64, bool) {
	n, found, err := unstructured.NestedInt64(o.Object, path...)
	return n, found && err == nil
}

// countPaths returns the field behind the scale subresource, and each one named "replicas" in a custom resource's spec.
func (s *scaler) countPaths(ctx context.Context, live *unstructured.Unstructured) ([]fieldPath, error) {
	kind := live.GroupVersionKind()
	if isBuiltIn(kind.Group) {
		return []fieldPath{replicasPath}, nil
	}
	paths := replicasBelow(live.Object["spec"], fieldPath{"spec"})
	scaled, err := s.scalePath(ctx, kind)
	if len(scaled) > 0 && !slices.ContainsFunc(paths, func(p fieldPath) bool { return slices.Equal(p, scaled) }) {
		paths = append(paths, scaled)
	}
	return paths, err
}

func replicasBelow(value any, path fieldPath) (paths []fieldPath) {
	fields, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		below := slices.Concat(path, fieldPath{name})
		if name == "replicas" {
			paths = append(paths, below)
		}
		paths = append(paths, replicasBelow(fields[name], below)...)
	}
	return paths
}

func (s *scaler) scalePath(ctx context.Context, kind schema.GroupVersionKind) (path fieldPath, err error) {
	if known, is := s.scalePaths[kind]; is {
		return known, nil
	}
	mapping, err := s.cluster.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}
	found, err := readObject(ctx, s.cluster.reader, crdGVK, client.ObjectKey{Name: mapping.Resource.GroupResource().String()})
	if found == nil {
		return nil, err // An aggregated API has no CRD.
	}
	crd, err := typed[apiextensionsv1.CustomResourceDefinition](found)
	if err != nil {
		return nil, err
	}
	for _, version := range crd.Spec.Versions {
		if version.Name == kind.Version && version.Subresources != nil && version.Subresources.Scale != nil {
			path = strings.Split(strings.TrimPrefix(version.Subresources.Scale.SpecReplicasPath, "."), ".")
		}
	}
	s.scalePaths[kind] = path
	return path, nil
}
