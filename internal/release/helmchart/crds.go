package helmchart

import (
	"bytes"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"
	chart "helm.sh/helm/v4/pkg/chart/v2"
)

// definition is what ServedAPIs reads of a CRD, or of a list of them.
type definition struct {
	Kind string
	Spec struct {
		Group    string
		Names    struct{ Kind string }
		Versions []struct {
			Name   string
			Served bool
		}
	}
	Items []definition
}

// ServedAPIs returns GROUP/VERSION/KIND for each version that a CRD among the manifests serves.
func ServedAPIs(manifests []byte) (apis []string, err error) {
	if !bytes.Contains(manifests, []byte("CustomResourceDefinition")) {
		return nil, nil
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(manifests)); ; {
		var d definition
		// Other kinds may have fields of these names and of other types.
		if err := decoder.Decode(&d); errors.Is(err, io.EOF) {
			return apis, nil
		} else if _, mismatch := errors.AsType[*yaml.TypeError](err); err != nil && !mismatch {
			return nil, err
		}
		apis = append(apis, d.served()...)
	}
}

func (d definition) served() (apis []string) {
	for _, item := range d.Items {
		apis = append(apis, item.served()...)
	}
	for _, version := range d.Spec.Versions {
		if d.Kind == "CustomResourceDefinition" && version.Served {
			apis = append(apis, d.Spec.Group+"/"+version.Name+"/"+d.Spec.Names.Kind)
		}
	}
	return apis
}

// CRDManifests is CRDs as one YAML stream.
func CRDManifests(c *chart.Chart, values map[string]any) ([]byte, error) {
	files, err := CRDs(c, values)
	if err != nil {
		return nil, err
	}
	var stream []byte
	for _, file := range files {
		stream = append(append(stream, "\n---\n"...), file.File.Data...)
	}
	return stream, checkCost(stream)
}
