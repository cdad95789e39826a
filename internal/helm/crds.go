package helm

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const establishedPoll = 200 * time.Millisecond

// applyCRDs applies the crds folders of a chart and of its enabled subcharts, which Helm never does on an upgrade.
func (s *session) applyCRDs(ctx context.Context, archive []byte, timeout time.Duration) error {
	c, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return err
	}
	var values map[string]any
	if live := s.live(); live != nil {
		values = live.Config
	}
	if err := chartutil.ProcessDependencies(c, values); err != nil {
		return err
	}
	for _, file := range c.CRDObjects() {
		objects, err := parse(string(file.File.Data), "")
		if err != nil {
			return fmt.Errorf("read %s: %w", file.Filename, err)
		}
		for _, o := range objects {
			if err := s.applyCRD(ctx, o, timeout); err != nil {
				return fmt.Errorf("apply %s %s: %w", o.Kind, o.Name, err)
			}
		}
	}
	discoverer, err := s.config.RESTClientGetter.ToDiscoveryClient()
	if err != nil {
		return err
	}
	discoverer.Invalidate()
	return nil
}

func (s *session) applyCRD(ctx context.Context, o object, timeout time.Duration) error {
	err := s.Kube.Patch(ctx, o.DeepCopy(), client.RawPatch(types.ApplyPatchType, []byte(o.text)),
		client.FieldOwner(fieldManager), client.ForceOwnership)
	if err != nil || o.Kind != "CustomResourceDefinition" {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, establishedPoll, timeout, true, func(ctx context.Context) (bool, error) {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		err := s.Kube.Get(ctx, client.ObjectKey{Name: o.Name}, crd)
		return apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established), err
	})
}
