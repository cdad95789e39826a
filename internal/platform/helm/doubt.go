package helm

import (
	"context"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// crdResource is in the role of whatever writes CRDs.
const crdResource = "customresourcedefinitions"

var (
	byQuota   = regexp.MustCompile(`(?:exceeded|failed) quota`)
	quota     = regexp.MustCompile(byQuota.String() + `|(?:maximum|minimum) \S+ usage per|limit to request ratio`)
	overQuota = regexp.MustCompile(`exceeded quota`)
	allocated = regexp.MustCompile(`already allocated`)
	// A field behind a feature gate is dropped or forbidden, and so is a value that only a later Kubernetes knows.
	gated = regexp.MustCompile(`Unsupported value|Forbidden: |Required value`)
)

// heldByItself is true for what the object of the same name takes up, until it is deleted.
func heldByItself(err error) bool { return says(err, allocated) || says(err, overQuota) }

func isBuiltIn(group string) bool {
	return scheme.Scheme.IsGroupRegistered(group) || group == apiextensionsv1.GroupName || group == "apiregistration.k8s.io"
}

// doubt says why a refusal of today may be gone by the time of the real request. Such a one must not block the update.
func (f *forecast) doubt(ctx context.Context, r *rehearsal, one refusal) string {
	hooks := f.releases[r.name].preHooks
	inTheWay := one.pod == nil && (one.isImmutable(one.err) || apierrors.IsAlreadyExists(one.err))
	switch {
	case one.pod == nil && dropsStoredVersion(one.err):
		return when(one.earlier.alteration != 0 || one.origin == fromManifest && mentions(hooks, "storedVersions", crdResource+"/status"),
			"an earlier release or a hook may migrate its objects")
	case inTheWay && mayDelete(hooks, one.id.Kind):
		return "a hook may delete it first"
	case inTheWay:
		return when(f.crdChanges(one.id), "the update changes its CRD first")
	case f.needsNextKubernetes(one):
		return "Kubernetes " + f.cluster.version.String() + " may take it"
	case meta.IsNoMatchError(one.err):
		return when(f.mayDefine(one, r.name), "an operator of the update may define it")
	case says(one.err, allocated):
		return when(f.frees(r, one, func(id operands.Ref, a alteration) bool { return id.Kind == "Service" && a != created }), "a Service that the update changes or deletes may hold it")
	case isInvalid(one.err):
		return when(!isBuiltIn(one.id.Group) && (says(one.err, unknownField) || says(one.err, gated)) && (f.mayDefine(one, r.name) || mentions(hooks, crdResource)),
			"an operator or a hook of the update may change its CRD first")
	}
	return f.doubtAdmission(ctx, r, one)
}

func when(holds bool, why string) string {
	if holds {
		return why
	}
	return ""
}

func (f *forecast) doubtAdmission(ctx context.Context, r *rehearsal, one refusal) string {
	here := func(id operands.Ref) bool { return id.Namespace == one.id.Namespace }
	absent, isAbsent := missingIn(one.err)
	switch {
	case isAbsent:
		return when(slices.ContainsFunc(f.sortedReleases(), func(t *tracked) bool { return mayCreate(t.preHooks, absent.Name) }), "a hook may create it first")
	case one.pod != nil && one.pod.mayOweToStandIn():
		return "the pod was tried without a ServiceAccount or a class that does not exist yet"
	case says(one.err, overQuota) && one.pod != nil && (one.live != nil || one.origin != fromHook && one.fresh):
		return "the pods that they replace may make room"
	case says(one.err, overQuota) && f.frees(r, one, func(id operands.Ref, a alteration) bool { return here(id) && a == deleted }):
		return "what the update deletes may make room"
	case says(one.err, quota):
		return when(f.ahead.has(func(id operands.Ref, _ plannedAction) bool {
			return here(id) && (id.Kind == "ResourceQuota" || id.Kind == "LimitRange")
		}), "the update changes the namespace's limits")
	case f.ahead[f.cluster.id(schema.GroupKind{Kind: namespaceKind}, "", one.id.Namespace)].alteration != 0,
		strings.Contains(one.err.Error(), "PodSecurity") && mentions(f.releases[r.name].preHooks, "pod-security.kubernetes.io"):
		return "the update changes the namespace's labels"
	case one.pod != nil && one.pod.likeToday:
		return "so does one of today's pods, and their controller may be exempt"
	case isDenial(one.err) && f.changesPolicy(one):
		return "the update changes that policy"
	}
	return when(f.replacesWebhook(ctx, r, one), "the update replaces that webhook")
}

// frees looks for an alteration that comes in time. Helm deletes what an upgrade drops last, though before its pods must be ready.
func (f *forecast) frees(r *rehearsal, one refusal, fits func(operands.Ref, alteration) bool) bool {
	return f.ahead.has(func(id operands.Ref, other plannedAction) bool {
		tooLate := other.by == r && other.alteration == deleted && one.pod == nil
		return id != one.id && !tooLate && fits(id, other.alteration)
	})
}

func (f *forecast) crdChanges(id operands.Ref) bool {
	mapping, err := f.cluster.mapper.RESTMapping(id.GroupKind)
	return err == nil && f.ahead[f.cluster.id(apiextensionsv1.Kind(crdKind), "", mapping.Resource.GroupResource().String())].alteration != 0
}

func (f *forecast) needsNextKubernetes(one refusal) bool {
	later := f.cluster.version.Major() > f.cluster.today.Major() || f.cluster.version.Minor() > f.cluster.today.Minor()
	if meta.IsNoMatchError(one.err) {
		return later && (isBuiltIn(one.id.Group) || strings.HasSuffix(one.id.Group, ".k8s.io"))
	}
	return later && isBuiltIn(one.id.Group) && isInvalid(one.err) && (says(one.err, unknownField) || says(one.err, gated))
}

// mayDefine goes by permissions, as many operators create their CRDs when they start. Of its own chart, only a hook comes later than that.
func (f *forecast) mayDefine(one refusal, own Name) bool {
	return slices.ContainsFunc(f.sortedReleases(), func(t *tracked) bool {
		if !t.planned || t.last() == nil || t.name == own && one.origin != fromHook {
			return false
		}
		text := t.last().Manifest + deployHooks(t.last())
		return t.unrendered || strings.Contains(text, one.id.Group) && strings.Contains(text, crdResource)
	})
}

// changesPolicy reports whether a denial names a policy that the route alters: Kubernetes' own, or a policy engine's custom resource.
func (f *forecast) changesPolicy(one refusal) bool {
	named := wordsOf(subject.ReplaceAllString(one.err.Error(), ""))
	return f.ahead.has(func(id operands.Ref, _ plannedAction) bool {
		if id.Group == admissionv1.GroupName {
			return named.Has(id.Name) && strings.Contains(id.Kind, "Policy")
		}
		return named.Has(id.Name) && !isBuiltIn(id.Group) && id.Name != one.id.Name && id.Name != one.id.Namespace
	})
}

// replacesWebhook is true for a webhook that the route removes or reconfigures. One that is merely upgraded may come to
// answer, or to know new fields of custom resources, but a policy engine keeps its policies.
func (f *forecast) replacesWebhook(ctx context.Context, r *rehearsal, one refusal) bool {
	name := webhookIn(one.err)
	if name == "" {
		return false
	}
	parts, err := f.cluster.webhookParts(ctx, name)
	if err != nil {
		return true
	}
	return slices.ContainsFunc(parts, func(part object) bool {
		if alters := f.ahead[f.cluster.idOf(part)].alteration; alters == deleted || alters != 0 && part.Kind != "Service" {
			return true
		}
		t := f.releases[ownerOf(&part)]
		return t != nil && t.planned && (t.name == r.name || !isDenial(one.err) || !isBuiltIn(one.id.Group))
	})
}
