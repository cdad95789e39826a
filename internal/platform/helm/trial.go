package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"helm.sh/helm/v4/pkg/kube"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/kube/removedapi"
)

// errDueAPI spares an API that is due for removal, as the API server would count us among its clients.
var errDueAPI = errors.New("its API is due for removal")

// origin is the part of a chart that an object comes from.
type origin int

const (
	fromManifest origin = iota
	fromHook
	fromCRDFolder
)

// trial is the dry run of one object, in the request that Ensure would make for it. Helm's own dry run
// sends no object, and its client has no dry run of a client-side patch.
type trial struct {
	id         operands.Ref
	origin     origin
	wanted     *unstructured.Unstructured
	serverSide bool
	// stored is the object in today's manifest, if it is there.
	stored *object
	// fresh is true if whatever has the object's name today is deleted first.
	fresh bool
	// outgrows is true if the object sets a field that its CRD lacks only because that is left alone.
	outgrows bool

	// live is nil if the object will be created. result is the API server's answer, unless err is.
	live, result *unstructured.Unstructured
	err          error
}

// readLive fills in today's object, or the error.
func (c *cluster) readLive(ctx context.Context, t *trial) {
	if t.err != nil {
		return
	}
	gvk := t.wanted.GroupVersionKind()
	if _, due := removedapi.Find(gvk); due {
		t.err = errDueAPI
		return
	}
	if _, t.err = c.mapper.RESTMapping(gvk.GroupKind(), gvk.Version); t.err != nil || t.fresh || t.id.Name == "" {
		return
	}
	t.live, t.err = readObject(ctx, c.reader, gvk, t.id.Key())
}

// send makes the request, and fills in the answer.
func (c *cluster) send(ctx context.Context, t *trial) {
	result := t.wanted.DeepCopy()
	switch {
	case t.live != nil && t.serverSide:
		t.err = c.apply(ctx, t, result)
	case t.live != nil && t.origin != fromHook:
		t.err = c.patch(ctx, t, result)
	default:
		t.err = c.create(ctx, t, result)
	}
	if t.err == nil {
		t.result = result
	}
}

// validation is strict only where Ensure's is, or where a field that the chart counts on would be pruned in silence.
func (t *trial) validation() client.FieldValidation {
	if t.serverSide || t.outgrows {
		return metav1.FieldValidationStrict
	}
	return metav1.FieldValidationIgnore
}

func (c *cluster) apply(ctx context.Context, t *trial, o *unstructured.Unstructured) error {
	body, err := o.MarshalJSON()
	if err != nil {
		return err
	}
	return c.dryRun.Patch(ctx, o, client.RawPatch(types.ApplyPatchType, body), client.FieldOwner(fieldManager), client.ForceOwnership, t.validation())
}

// create may meet a name that is taken until the real request. The API server finds that last of all.
func (c *cluster) create(ctx context.Context, t *trial, o *unstructured.Unstructured) error {
	request := func() error {
		// An apply refuses more, such as a variable that is listed twice, but would change an object that is still there.
		if t.serverSide && !t.fresh && t.id.Name != "" && o.GetNamespace() == t.id.Namespace {
			return c.apply(ctx, t, o)
		}
		return c.dryRun.Create(ctx, o, client.FieldOwner(fieldManager), t.validation())
	}
	err := request()
	if absent, is := missingIn(err); is && absent.Kind == namespaceKind {
		// Another namespace has other policies, but the same idea of what is valid.
		o.SetNamespace(metav1.NamespaceDefault)
		if there := request(); isInvalid(there) {
			return there
		}
	}
	if apierrors.IsAlreadyExists(err) && t.live == nil {
		return nil
	}
	return err
}

// patch is the upgrade of a release that Helm 3 has installed. It sends nothing for an object that stays as it is.
func (c *cluster) patch(ctx context.Context, t *trial, o *unstructured.Unstructured) error {
	original := t.wanted
	if t.stored != nil {
		var err error
		if original, err = t.stored.decode(t.id); err != nil {
			return err
		}
	}
	kind, body, err := clientSidePatch(original, t.wanted, t.live)
	if err != nil {
		return fmt.Errorf("no patch can be made for it: %w", err)
	}
	if string(body) == "{}" {
		t.live.DeepCopyInto(o)
		return nil
	}
	return c.dryRun.Patch(ctx, o, client.RawPatch(kind, body), client.FieldOwner(fieldManager), t.validation())
}

// clientSidePatch merges three ways where Helm has the object's Go type. Otherwise the live object plays no part.
func clientSidePatch(original, wanted, live *unstructured.Unstructured) (types.PatchType, []byte, error) {
	from, fromErr := json.Marshal(original)
	to, toErr := json.Marshal(wanted)
	current, currentErr := json.Marshal(live)
	if err := errors.Join(fromErr, toErr, currentErr); err != nil {
		return "", nil, err
	}
	versioned := kube.AsVersioned(&resource.Info{Object: wanted.DeepCopy(), Mapping: &meta.RESTMapping{GroupVersionKind: wanted.GroupVersionKind()}})
	if _, untyped := versioned.(runtime.Unstructured); untyped {
		body, err := jsonpatch.CreateMergePatch(from, to)
		return types.MergePatchType, body, err
	}
	strategy, err := strategicpatch.NewPatchMetaFromStruct(versioned)
	if err != nil {
		return "", nil, err
	}
	body, err := strategicpatch.CreateThreeWayMergePatch(from, to, current, strategy, true)
	return types.StrategicMergePatchType, body, err
}
