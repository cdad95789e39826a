package helm

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
	release "helm.sh/helm/v4/pkg/release/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/yaml"
)

const (
	generatorVersion = "controller-gen.kubebuilder.io/version"
	// The experimental channel of the Gateway API has fields that the standard one of the same version lacks.
	gatewayChannel = "gateway.networking.k8s.io/channel"
)

var (
	// installer matches the field managers of binaries that apply a CRD once, for a person, and do not look after it.
	// Helm's is the name of the binary that embeds it or, in old versions, that of Go's client.
	installer = regexp.MustCompile(`(?i)helm|^(kubectl|oc$|before-first-apply|Go-http-client|OpenAPI-Generator|kubespray|ansible)`)
	apiMajor  = regexp.MustCompile(`^v(\d+)`)
)

// whyLeft says why a chart's CRD must not replace the live one, if that is so. An older schema would be taken, and prune the objects' fields.
// running is the own release's revision in force, or nil. renders reports whether a Helm release still has the CRD, as its marks outlast that.
func whyLeft(live, wanted *apiextensionsv1.CustomResourceDefinition, own Name, running *release.Release, renders func(Name) (bool, error)) (string, error) {
	if other := ownerOf(live); other.Name != "" && other != own {
		if there, err := renders(other); err != nil || there {
			return "belongs to Helm release " + other.String(), err
		}
	}
	if tool := markedBy(live.ObjectMeta); tool != "" {
		return managedBy(tool), nil
	}
	if manager := versionsManager(live); manager != "" && !mayWrite(running, live.Name) {
		return managedBy(manager), nil
	}
	newer := cmp.Or(newerMark(live, wanted), newerAPI(live, wanted))
	if newer == "" && newerMark(wanted, live) == "" {
		newer = widerSchema(live, wanted)
	}
	if newer != "" {
		return "is newer than the chart's (" + newer + ")", nil
	}
	if live.Annotations[gatewayChannel] == "experimental" && wanted.Annotations[gatewayChannel] == "standard" {
		return "is of the experimental channel, and the chart's of the standard one", nil
	}
	return "", nil
}

// versionsManager names a controller that writes the CRD's schemas.
func versionsManager(crd *apiextensionsv1.CustomResourceDefinition) string {
	for _, entry := range crd.ManagedFields {
		if entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:versions"`) && !installer.MatchString(entry.Manager) && !isHelms(entry) {
			return entry.Manager
		}
	}
	return ""
}

// mayWrite reports whether a release has the permissions to write a CRD. A field manager is then taken for its own operator or hook.
func mayWrite(r *release.Release, crd string) bool {
	if r == nil {
		return false
	}
	objects, _ := objectsOf(r, deployHooks(r)) // A damaged manifest is reported where its manager is looked for.
	return slices.ContainsFunc(flatten(objects), func(o object) bool {
		var role rbacv1.ClusterRole
		var binding rbacv1.ClusterRoleBinding
		switch o.GroupVersionKind().GroupKind() {
		case rbacv1.SchemeGroupVersion.WithKind("ClusterRole").GroupKind():
			return yaml.Unmarshal([]byte(o.text), &role) == nil && slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return writesCRD(rule, crd) })
		case rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding").GroupKind():
			return yaml.Unmarshal([]byte(o.text), &binding) == nil && binding.RoleRef.Name == "cluster-admin"
		}
		return false
	})
}

// writesCRD counts "create" too, as an operator that only registers what is absent is the field manager all the same.
func writesCRD(rule rbacv1.PolicyRule, crd string) bool {
	return sets.New(rule.APIGroups...).HasAny(rbacv1.APIGroupAll, apiextensionsv1.GroupName) &&
		sets.New(rule.Resources...).HasAny(rbacv1.ResourceAll, crdResource) &&
		sets.New(rule.Verbs...).HasAny(rbacv1.VerbAll, "create", "update", "patch") &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, crd))
}

// newerMark compares the labels and annotations that give a version, such as operator.prometheus.io/version.
func newerMark(live, wanted *apiextensionsv1.CustomResourceDefinition) (newer string) {
	has, wants := labels.Merge(live.Labels, live.Annotations), labels.Merge(wanted.Labels, wanted.Annotations)
	for _, key := range slices.Sorted(maps.Keys(has)) {
		have, err := semver.NewVersion(has[key])
		want, wantErr := semver.NewVersion(wants[key])
		switch {
		case err != nil, wantErr != nil, key == generatorVersion, !strings.HasSuffix(strings.ToLower(key), "version"):
		case have.LessThan(want):
			return ""
		case have.GreaterThan(want):
			newer = fmt.Sprintf("%s %s, not %s", key, has[key], wants[key])
		}
	}
	return newer
}

func newerAPI(live, wanted *apiextensionsv1.CustomResourceDefinition) string {
	for _, have := range live.Spec.Versions {
		if have.Served && !slices.ContainsFunc(wanted.Spec.Versions, func(want apiextensionsv1.CustomResourceDefinitionVersion) bool { return !later(have.Name, want.Name) }) {
			return "it serves " + have.Name
		}
	}
	return ""
}

// later orders API versions as they come about. Kubernetes' own order is by stability first, and puts v1 before v2alpha1.
func later(a, b string) bool {
	major := func(name string) int {
		number, _ := strconv.Atoi(strings.TrimPrefix(apiMajor.FindString(name), "v")) // A name without a number comes first.
		return number
	}
	return cmp.Or(cmp.Compare(major(a), major(b)), version.CompareKubeAwareVersionStrings(a, b)) > 0
}
