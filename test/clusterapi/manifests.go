package clusterapi

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// crdFiles are patterns in Cluster API's source.
var crdFiles = []string{
	"core/config/crd/bases/*.yaml",
	"bootstrap/kubeadm/config/crd/bases/*.yaml",
	"controlplane/kubeadm/config/crd/bases/*_kubeadmcontrolplanes.yaml",
}

func (r *Rig) installCRDs(source string) {
	r.t.Helper()
	crds := []*apiextensionsv1.CustomResourceDefinition{
		schemaless(infrastructureVersion, stubMachineKind),
		schemaless(infrastructureVersion, StubMachineTemplateKind),
		schemaless(controlPlaneVersion, stubControlPlaneKind),
	}
	for _, pattern := range crdFiles {
		files, err := filepath.Glob(filepath.Join(source, pattern))
		r.must(err)
		for _, file := range files {
			crds = append(crds, r.readCRD(file))
		}
	}
	for _, crd := range crds {
		// By this label core finds the version of a provider's kind.
		crd.Labels = map[string]string{clusterv1.GroupVersion.String(): clusterv1.GroupVersion.Version}
		r.create(crd)
	}
	for _, crd := range crds {
		r.await("the CRD "+crd.Name, func(ctx context.Context) error { return r.served(ctx, crd) })
	}
}

// readCRD drops the older versions, which would be served wrongly without the webhooks for conversion.
func (r *Rig) readCRD(file string) *apiextensionsv1.CustomResourceDefinition {
	r.t.Helper()
	text, err := os.ReadFile(file)
	r.must(err)
	var crd apiextensionsv1.CustomResourceDefinition
	r.must(yaml.Unmarshal(text, &crd))
	crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Storage })
	return &crd
}

func (r *Rig) served(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) error {
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(crd), crd); err != nil {
		return err
	}
	if !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		return fmt.Errorf("not established: %v", crd.Status.Conditions)
	}
	_, err := r.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}, crd.Spec.Versions[0].Name)
	return err
}

// schemaless has no status subresource, so that one write can change all of an object.
func schemaless(version schema.GroupVersion, kind string) *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + version.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: version.Group,
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: version.Version, Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{
					OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
				},
			}},
		},
	}
}

func (r *Rig) installWebhooks(source, address string, ca []byte) {
	r.t.Helper()
	text, err := os.ReadFile(filepath.Join(source, "core/config/webhook/manifests.yaml"))
	r.must(err)
	first, second, _ := strings.Cut(string(text), "\n---\n")
	var mutating admissionv1.MutatingWebhookConfiguration
	var validating admissionv1.ValidatingWebhookConfiguration
	r.must(yaml.Unmarshal([]byte(first), &mutating))
	r.must(yaml.Unmarshal([]byte(second), &validating))
	if mutating.Kind != "MutatingWebhookConfiguration" || validating.Kind != "ValidatingWebhookConfiguration" {
		r.t.Fatalf("the manifests of Cluster API's webhooks hold a %q and a %q, want the mutating and then the validating ones", mutating.Kind, validating.Kind)
	}
	redirect := func(config *admissionv1.WebhookClientConfig) {
		*config = admissionv1.WebhookClientConfig{URL: new("https://" + address + *config.Service.Path), CABundle: ca}
	}
	for i := range mutating.Webhooks {
		redirect(&mutating.Webhooks[i].ClientConfig)
	}
	for i := range validating.Webhooks {
		redirect(&validating.Webhooks[i].ClientConfig)
	}
	r.create(&mutating)
	r.create(&validating)
}
