package helm

import (
	"fmt"
	"strings"

	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/shturval-updater/shturval-updater/internal/kube/removedapi"
)

// stayingMapping avoids an API that is due for removal. The API server would count us among its clients,
// and that would block a later hop.
func stayingMapping(mapper meta.RESTMapper, gvk schema.GroupVersionKind) (*meta.RESTMapping, error) {
	if _, due := removedapi.Find(gvk); due {
		return mapper.RESTMapping(gvk.GroupKind())
	}
	return mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
}

// stayingClient is Helm's client, but asks the session's keeper first, and deletes what an upgrade drops through an API that stays.
type stayingClient struct {
	*kube.Client
	mapper  meta.RESTMapper
	session *session
}

func (c stayingClient) Update(originals, targets kube.ResourceList, options ...kube.ClientUpdateOption) (*kube.Result, error) {
	originals, targets, err := c.session.keeper.narrow(originals, targets)
	if err != nil {
		return &kube.Result{}, err
	}
	for i, info := range originals {
		if _, due := removedapi.Find(info.Mapping.GroupVersionKind); !due || targets.Contains(info) {
			continue
		}
		if originals[i], err = c.staying(info); err != nil {
			return &kube.Result{}, fmt.Errorf("prepare the removal of %s: %w", info.ObjectName(), err)
		}
	}
	return c.Client.Update(originals, targets, options...)
}

func (c stayingClient) staying(info *resource.Info) (*resource.Info, error) {
	mapping, err := stayingMapping(c.mapper, info.Mapping.GroupVersionKind)
	if err != nil {
		return nil, err
	}
	o, err := objectOfInfo(info).as(mapping.GroupVersionKind)
	if err != nil {
		return nil, err
	}
	built, err := c.Build(strings.NewReader(o.text), false)
	if err != nil {
		return nil, err
	}
	return built[0], nil
}
