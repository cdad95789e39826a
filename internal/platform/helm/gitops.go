package helm

import (
	"context"
	"fmt"
	"slices"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	release "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// gitOpsMarks are the labels and annotations that GitOps tools put on what they manage.
var gitOpsMarks = []struct{ key, tool string }{
	{"helm.toolkit.fluxcd.io/name", "Flux"},
	{"kustomize.toolkit.fluxcd.io/name", "Flux"},
	{"argocd.argoproj.io/tracking-id", "Argo CD"},
	{"argocd.argoproj.io/instance", "Argo CD"},
}

func managedBy(tool string) string { return "is managed by " + tool }

// foreignManager names the GitOps tool that manages the release's objects, or returns "".
// Argo CD keeps no Helm history, so without one the chart tells which objects to look at.
// It fails if those exist and are not the release's, because Helm would refuse them only after the CRDs were applied.
func (s *session) foreignManager(ctx context.Context, cluster *cluster, c *chart.Chart, w Wanted) (string, error) {
	if live := s.live(); live != nil {
		return cluster.managerOf(ctx, live)
	}
	d, err := cluster.draft(ctx, c, s.history, w)
	if err != nil {
		return "", fmt.Errorf("render chart %s: %w", c.Name(), err)
	}
	if manager, err := cluster.manager(ctx, d.applied()); err != nil || manager != "" {
		return manager, err
	}
	taken, err := cluster.taken(ctx, w.Name, slices.DeleteFunc(d.objects, shared))
	if err != nil || len(taken) == 0 {
		return "", err
	}
	return "", fmt.Errorf("%s; %s", whyTaken(taken[0]), takenRemedy(taken[0], w.Name))
}

// shared kinds are often managed apart from the release.
func shared(o object) bool { return o.Kind == "Namespace" || o.Kind == crdKind }

func (c *cluster) managerOf(ctx context.Context, r *release.Release) (string, error) {
	objects, err := objectsOf(r, "")
	if err != nil {
		return "", err
	}
	return c.manager(ctx, objects)
}

func (c *cluster) manager(ctx context.Context, objects []object) (string, error) {
	existing, err := c.existing(ctx, slices.DeleteFunc(flatten(objects), shared))
	for _, o := range existing {
		if tool := markedBy(o.ObjectMeta); tool != "" {
			return tool, nil
		}
	}
	return "", err
}

func markedBy(o metav1.ObjectMeta) string {
	for _, mark := range gitOpsMarks {
		if metav1.HasLabel(o, mark.key) || metav1.HasAnnotation(o, mark.key) {
			return mark.tool
		}
	}
	return ""
}

// takenRemedy advises no deletion of data.
func takenRemedy(o object, name Name) string {
	if !holdsData(o.Kind) {
		return "delete it" + orExclude
	}
	return fmt.Sprintf("if the service is to have it, label it app.kubernetes.io/managed-by=Helm and annotate it %s=%s %s=%s",
		releaseNameMark, name.Name, releaseNamespaceMark, name.Namespace) + orExclude
}

// taken returns those of the objects that exist, and that are neither the release's nor abandoned. Helm refuses to adopt them.
func (c *cluster) taken(ctx context.Context, name Name, objects []object) (taken []object, err error) {
	existing, err := c.existing(ctx, objects)
	if err != nil {
		return nil, err
	}
	for _, o := range slices.DeleteFunc(existing, func(o object) bool { return ownerOf(&o) == name }) {
		if abandoned, err := c.abandoned(ctx, o); err != nil {
			return nil, err
		} else if !abandoned {
			taken = append(taken, o)
		}
	}
	return taken, nil
}

// ownerOf returns the Helm release that an existing object belongs to, or the zero Name.
func ownerOf(o metav1.Object) Name {
	if o.GetLabels()[managedByLabel] != "Helm" {
		return Name{}
	}
	marks := o.GetAnnotations()
	return Name{Namespace: marks[releaseNamespaceMark], Name: marks[releaseNameMark]}
}

func whyTaken(o object) string {
	if other := ownerOf(&o); other.Name != "" {
		return fmt.Sprintf("%s exists, and belongs to Helm release %s", o.id(), other)
	}
	return o.id().String() + " exists, and Helm does not manage it"
}
