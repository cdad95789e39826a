package helm

import (
	"bytes"
	"context"
	"fmt"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/render"
)

// gitOpsMarks are the labels and annotations that GitOps tools put on what they manage.
var gitOpsMarks = []struct{ key, tool string }{
	{"helm.toolkit.fluxcd.io/name", "Flux"},
	{"kustomize.toolkit.fluxcd.io/name", "Flux"},
	{"argocd.argoproj.io/tracking-id", "Argo CD"},
	{"argocd.argoproj.io/instance", "Argo CD"},
}

// foreignManager names the GitOps tool that manages the release's objects, or returns "".
// Argo CD keeps no Helm history, so without one the chart tells which objects to look at.
// It fails if those exist and are nobody's, because Helm would refuse them only after the CRDs were applied.
func (s *session) foreignManager(ctx context.Context, archive []byte) (string, error) {
	manifest, err := s.manifest(archive)
	if err != nil {
		return "", err
	}
	objects, err := parse(manifest, s.name.Namespace)
	if err != nil {
		return "", fmt.Errorf("read the manifest: %w", err)
	}
	var unmanaged error
	for _, o := range objects {
		// These are often shared, and managed apart from the release.
		if o.Kind == "Namespace" || o.Kind == "CustomResourceDefinition" {
			continue
		}
		seen := &metav1.PartialObjectMetadata{TypeMeta: o.TypeMeta}
		err := s.Kube.Get(ctx, client.ObjectKeyFromObject(&o), seen)
		if o.Name == "" || apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
			continue
		}
		if err != nil {
			return "", fmt.Errorf("read %s %s: %w", o.Kind, o.Name, err)
		}
		for _, mark := range gitOpsMarks {
			if metav1.HasLabel(seen.ObjectMeta, mark.key) || metav1.HasAnnotation(seen.ObjectMeta, mark.key) {
				return mark.tool, nil
			}
		}
		if s.last() == nil && !metav1.HasAnnotation(seen.ObjectMeta, "meta.helm.sh/release-name") && !metav1.HasAnnotation(o.ObjectMeta, "helm.sh/hook") {
			unmanaged = fmt.Errorf("%s %s exists, and Helm does not manage it; delete it, or exclude the service in spec.services", o.Kind, client.ObjectKeyFromObject(seen))
		}
	}
	return "", unmanaged
}

func (s *session) manifest(archive []byte) (string, error) {
	if live := s.live(); live != nil {
		return live.Manifest, nil
	}
	c, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return "", err
	}
	discoverer, err := s.config.RESTClientGetter.ToDiscoveryClient()
	if err != nil {
		return "", err
	}
	server, err := discoverer.ServerVersion()
	if err != nil {
		return "", err
	}
	manifest, err := render.Manifests(c, render.Options{Name: s.name.Name, Namespace: s.name.Namespace, KubeVersion: server.GitVersion})
	return string(manifest), err
}
