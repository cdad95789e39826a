package charts_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func manifests(t *testing.T, kubernetes, text string) ([]byte, error) {
	chart, err := loader.Load("shturval-update")
	ok(t, err)
	values, err := common.ReadValues([]byte(text))
	ok(t, err)
	return helmchart.Render(chart, helmchart.RenderOptions{Name: v1.Name, Namespace: v1.Namespace, KubeVersion: kubernetes, Values: values})
}

func deployment(t *testing.T, values string) appsv1.DeploymentSpec {
	t.Helper()
	out, err := manifests(t, "1.32.0", values)
	ok(t, err)
	for document := range strings.SplitSeq(string(out), "\n---\n") {
		if strings.Contains(document, "\nkind: Deployment\n") {
			var d appsv1.Deployment
			ok(t, yaml.UnmarshalStrict([]byte(document), &d))
			return d.Spec
		}
	}
	t.Fatalf("no Deployment in\n%s", out)
	return appsv1.DeploymentSpec{}
}

func TestTheUpdatersPod(t *testing.T) {
	d := deployment(t, "tolerations: [{key: extra, operator: Exists}]")
	pod, c := d.Template.Spec, d.Template.Spec.Containers[0]
	own, port := c.SecurityContext, intstr.FromInt32(c.Ports[0].ContainerPort)
	tolerates := func(key string) bool {
		return slices.ContainsFunc(pod.Tolerations, func(t corev1.Toleration) bool { return t.Key == key })
	}
	for what, holds := range map[string]bool{
		"is not root":              *pod.SecurityContext.RunAsNonRoot && *pod.SecurityContext.RunAsUser != 0 && own.RunAsUser == nil,
		"gains no privileges":      own.Privileged == nil && !*own.AllowPrivilegeEscalation && pod.SecurityContext.SeccompProfile.Type == corev1.SeccompProfileTypeRuntimeDefault,
		"has no capabilities":      slices.Equal(own.Capabilities.Drop, []corev1.Capability{"ALL"}) && len(own.Capabilities.Add) == 0,
		"cannot write its image":   *own.ReadOnlyRootFilesystem,
		"shares no host namespace": !pod.HostNetwork && !pod.HostPID && !pod.HostIPC && c.Ports[0].HostPort == 0,
		"mounts nothing of a host": !slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil }),
		"has both probes":          c.ReadinessProbe.HTTPGet.Port == port && c.LivenessProbe.HTTPGet.Port == port,
		"serves their port":        slices.Contains(c.Args, "--health-address=[$(POD_IP)]:"+port.String()),
		"outlives a bad successor": d.Strategy.RollingUpdate.MaxUnavailable.IntValue() == 0,
		"is left by a drain":       d.Template.Labels["app.kubernetes.io/name"] == v1.Name,
		"runs on a cordoned node":  tolerates(corev1.TaintNodeUnschedulable) && tolerates("node-role.kubernetes.io/control-plane") && tolerates("extra"),
	} {
		if !holds {
			t.Errorf("want a pod that %s", what)
		}
	}
}

func TestTheImageComesFromTheMirror(t *testing.T) {
	for values, want := range map[string]string{
		"channel: {repository: 'mirror:5000/platform'}":          "mirror:5000/platform/shturval/updater:",
		"channel: {repository: 'https://mirror/platform/'}":      "mirror/platform/shturval/updater:",
		"{channel: {repository: mirror}, image: own/updater@id}": "own/updater@id",
		// A helm upgrade by hand keeps the values of the last self-update.
		"{channel: {repository: mirror}, releaseChart: 0.0.1, releaseImage: old@id}": "mirror/shturval/updater:",
	} {
		c := deployment(t, values).Template.Spec.Containers[0]
		if !strings.HasPrefix(c.Image, want) || !slices.Contains(c.Env, corev1.EnvVar{Name: "UPDATER_IMAGE", Value: c.Image}) {
			t.Errorf("with %s: got the image %s and the environment %v, want %s in both", values, c.Image, c.Env, want)
		}
	}
}

func TestASelfUpdateBringsTheChannelsPullSecret(t *testing.T) {
	secrets := deployment(t, "{channel: {pullSecret: seeded}, releasePullSecret: edited}").Template.Spec.ImagePullSecrets
	if len(secrets) != 1 || secrets[0].Name != "edited" {
		t.Errorf("got the pull Secrets %v", secrets)
	}
}

func TestTheUpdaterCanReadItsSeed(t *testing.T) {
	env := deployment(t, `
platformVersion: 2.14.0
channel: {repository: mirror, publicKey: "new\nkey", publicKeys: [old]}
update: {kubeadm: {patchesDir: /$(POD_NAME)}}`).Template.Spec.Containers[0].Env
	text := env[slices.IndexFunc(env, func(e corev1.EnvVar) bool { return e.Name == "UPDATER_SEED" })].Value
	var seed manager.Seed
	ok(t, yaml.UnmarshalStrict([]byte(text), &seed))
	// The kubelet turns $$ into $, where it would expand a single one.
	if seed.PlatformVersion != "2.14.0" || !slices.Equal(seed.Channel.PublicKeys, []string{"new\nkey", "old"}) || seed.Update.Kubeadm.PatchesDir != "/$$(POD_NAME)" {
		t.Errorf("got the seed %s", text)
	}
}

func TestTheChartRefuses(t *testing.T) {
	const private = "'-----BEGIN ENCRYPTED SIGSTORE PRIVATE KEY-----'"
	for _, tt := range []struct{ kubernetes, values, want string }{
		{"1.34.3", "channel: {publicKey: " + private + "}", "holds a private key"},
		{"1.34.3", "channel: {publicKeys: [fine, " + private + "]}", "holds a private key"},
		{"1.34.3", "channel: {caBundle: " + private + "}", "holds a private key"},
		{"1.34.3", "platformVersion: 2.10", "platformVersion"},
		{"1.34.3", "platformVersion: '2.10'", "platformVersion"},
		{"1.34.3", "channel: {repositry: mirror}", "repositry"},
		{"1.34.3", "channel: {interval: 1d}", "interval"},
		{"1.34.3", "update: {nodes: {soke: 1m}}", "soke"},
		{"1.31.9", "", "1.32"},
	} {
		if _, err := manifests(t, tt.kubernetes, tt.values); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%q on %s: got error %v, want %q", tt.values, tt.kubernetes, err, tt.want)
		}
	}
}

func TestEverySettingOfTheUpdateCanBeSeeded(t *testing.T) {
	var (
		crd    apiextensionsv1.CustomResourceDefinition
		values apiextensionsv1.JSONSchemaProps
	)
	text, err := os.ReadFile("shturval-update/crds/update.shturval.dev_shturvalupdates.yaml")
	ok(t, errors.Join(err, yaml.Unmarshal(text, &crd)))
	text, err = os.ReadFile("shturval-update/values.schema.json")
	ok(t, errors.Join(err, yaml.Unmarshal(text, &values)))
	var compare func(path string, field, value apiextensionsv1.JSONSchemaProps)
	compare = func(path string, field, value apiextensionsv1.JSONSchemaProps) {
		for name, inner := range field.Properties {
			if _, listed := value.Properties[name]; !listed {
				t.Errorf("values.schema.json lacks %s.%s", path, name)
			}
			compare(path+"."+name, inner, value.Properties[name])
		}
	}
	compare("update", crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"], values.Properties["update"])
}
