package helm

import (
	"context"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// leavesCRD follows session.leavesCRD, and notes a CRD that it leaves alone.
func (f *forecast) leavesCRD(ctx context.Context, t *tracked, one *trial) bool {
	live, wanted := one.definitions()
	if live == nil {
		return false
	}
	why, err := whyLeft(live, wanted, t.name, t.lastSeen(), func(name Name) (bool, error) { return f.cluster.renders(ctx, name, one.id) })
	if err != nil {
		f.unseen(t.name.object(), unreadError{err}, v1.CheckChartObjects)
	} else if why != "" {
		lacking := lacksOf(live, wanted)
		maps.Copy(f.lacking, lacking)
		f.note(v1.CheckChartObjects, v1.ReasonCRDLeftAlone, one.id.String(), "", why+", so Helm release "+t.name.String()+" leaves it as it is"+lacking.warning())
	}
	return why != ""
}

// outgrowsCRD reports whether an object sets a field of a chart's CRD that the one left in its place lacks.
func (f *forecast) outgrowsCRD(one *trial) bool {
	return slices.ContainsFunc(f.lacking[one.wanted.GroupVersionKind()], func(path fieldPath) bool { return path.isSetIn(one.wanted.Object) })
}

// definitions returns nil unless both sides of a trial are CRDs.
func (t *trial) definitions() (live, wanted *apiextensionsv1.CustomResourceDefinition) {
	if t.id.Kind != crdKind || t.live == nil {
		return nil, nil
	}
	live, err := typed[apiextensionsv1.CustomResourceDefinition](t.live)
	wanted, wantedErr := typed[apiextensionsv1.CustomResourceDefinition](t.wanted)
	if err != nil || wantedErr != nil {
		return nil, nil
	}
	return live, wanted
}

func dropsStoredVersion(err error) bool {
	return isInvalid(err) && strings.Contains(err.Error(), "status.storedVersions[")
}

// droppedVersions returns the versions in which objects may be stored, and which the chart's CRD lacks.
func droppedVersions(t *trial) []string {
	live, wanted := t.definitions()
	if live == nil {
		return nil
	}
	return slices.DeleteFunc(live.Status.StoredVersions, func(name string) bool {
		return slices.ContainsFunc(wanted.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == name })
	})
}
