package helm

import (
	"context"
	"fmt"
	"time"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
)

const (
	crdKind         = "CustomResourceDefinition"
	establishedPoll = 200 * time.Millisecond
)

// crdsOf returns the objects in the crds folders of a chart and of its enabled subcharts.
func crdsOf(c *chart.Chart, values map[string]any) ([]object, error) {
	files, err := helmchart.CRDs(c, values)
	if err != nil {
		return nil, err
	}
	var crds []object
	for _, file := range files {
		objects, err := parse(string(file.File.Data), "")
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", file.Filename, err)
		}
		crds = append(crds, objects...)
	}
	return crds, nil
}

// definedKinds returns the kinds that the CRDs among the objects serve.
func definedKinds(objects []object) ([]schema.GroupVersionKind, error) {
	var kinds []schema.GroupVersionKind
	for _, o := range objects {
		if o.Kind != crdKind {
			continue
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal([]byte(o.text), &crd); err != nil {
			return nil, fmt.Errorf("read %s %s: %w", o.Kind, o.Name, err)
		}
		for _, version := range crd.Spec.Versions {
			if version.Served {
				kinds = append(kinds, schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind})
			}
		}
	}
	return kinds, nil
}

// applyCRDs does what Helm never does on an upgrade. It returns a note for each CRD that it leaves alone.
func (s *session) applyCRDs(ctx context.Context, c *chart.Chart, w Wanted) (notes []string, err error) {
	crds, err := crdsOf(c, s.valuesFor(w))
	if err != nil {
		return nil, err
	}
	cluster, err := discover(ctx, s.Config)
	if err != nil {
		return nil, err
	}
	for _, o := range flatten(crds) {
		live, why, err := s.leavesCRD(ctx, cluster, o)
		if err == nil && why == "" {
			err = s.applyCRD(ctx, o, live != nil && ownerOf(live) == s.name, w.Timeout)
		}
		if err != nil {
			return nil, fmt.Errorf("apply %s %s: %w", o.Kind, o.Name, err)
		}
		if why != "" {
			notes = append(notes, leftCRD(o, why))
		}
	}
	discoverer, err := s.config.RESTClientGetter.ToDiscoveryClient()
	if err != nil {
		return nil, err
	}
	discoverer.Invalidate()
	return notes, nil
}

func leftCRD(o object, why string) string {
	return fmt.Sprintf("CRD %s is left, as it %s", o.Name, why)
}

// leavesCRD returns nil and no cause for any other object, and for a CRD that is not there.
func (s *session) leavesCRD(ctx context.Context, c *cluster, o object) (live *apiextensionsv1.CustomResourceDefinition, why string, err error) {
	if o.Kind != crdKind {
		return nil, "", nil
	}
	live, wanted := &apiextensionsv1.CustomResourceDefinition{}, &apiextensionsv1.CustomResourceDefinition{}
	if err := s.Kube.Get(ctx, client.ObjectKey{Name: o.Name}, live); err != nil {
		return nil, "", client.IgnoreNotFound(err)
	}
	if err := yaml.Unmarshal([]byte(o.text), wanted); err != nil {
		return nil, "", err
	}
	why, err = whyLeft(live, wanted, s.name, s.live(), func(name Name) (bool, error) { return c.renders(ctx, name, c.idOf(o)) })
	if why != "" {
		why += lacksOf(live, wanted).warning()
	}
	return live, why, err
}

// applyCRD keeps the marks of a CRD that was a template of the release, so that a later chart can make it one again.
func (s *session) applyCRD(ctx context.Context, o object, marked bool, timeout time.Duration) error {
	wanted, err := o.decode(o.id())
	if err != nil {
		return err
	}
	if marked {
		claim(wanted, s.name)
	}
	err = s.Kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(wanted), client.FieldOwner(fieldManager), client.ForceOwnership)
	if err != nil || o.Kind != crdKind {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, establishedPoll, timeout, true, func(ctx context.Context) (bool, error) {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		err := s.Kube.Get(ctx, client.ObjectKey{Name: o.Name}, crd)
		return apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established), err
	})
}
