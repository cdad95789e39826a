package v1_test

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// server is a real API server with the chart's CRDs.
type server struct{ client.Client }

// TestCRDs shares one API server, whose start takes longer than all the cases.
func TestCRDs(t *testing.T) {
	config, scheme := sandbox.StartAPIServer(t).Config, runtime.NewScheme()
	_, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{Paths: []string{"../../charts/shturval-update/crds"}, ErrorIfPathMissing: true})
	ok(t, err)
	ok(t, v1.AddToScheme(scheme))
	ok(t, corev1.AddToScheme(scheme))
	c, err := client.New(config, client.Options{Scheme: scheme})
	ok(t, err)
	ok(t, c.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1.Namespace}}))
	s := server{c}
	t.Run("names", s.testNames)
	t.Run("update defaults", s.testUpdateDefaults)
	t.Run("update fields", s.testUpdateFields)
	t.Run("downgrades", s.testDowngrades)
	t.Run("the downgrade rule agrees with semver", s.testDowngradesAgreeWithSemver)
	t.Run("a mistyped version can be corrected", s.testMistypedVersion)
	t.Run("a passed version blocks no other write", s.testPassedVersion)
	t.Run("channel defaults", s.testChannelDefaults)
	t.Run("channel fields", s.testChannelFields)
	t.Run("controls", s.testControls)
	t.Run("schedule", s.testSchedule)
	t.Run("pool", s.testPool)
	t.Run("operation", s.testOperation)
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantRefusal wants no error if words is empty.
func wantRefusal(t *testing.T, what string, err error, words string) {
	t.Helper()
	if words == "" && err != nil {
		t.Errorf("%s is refused: %v", what, err)
	}
	if err != nil && strings.Contains(err.Error(), "evaluating rule") {
		t.Errorf("%s: a rule fails, and its source is shown: %v", what, err)
	}
	if words != "" && (!apierrors.IsInvalid(err) || !strings.Contains(err.Error(), words)) {
		t.Errorf("%s: got error %v, want a refusal with %q", what, err, words)
	}
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: v1.Namespace, Name: name}
}

// create leaves the name free again when the test ends, as a cluster has one object of most kinds.
func (s server) create(t *testing.T, object client.Object) {
	t.Helper()
	ok(t, s.Create(t.Context(), object))
	t.Cleanup(func() { ok(t, s.Delete(context.WithoutCancel(t.Context()), object)) })
}

// try sends a spec as kubectl patch does, so that it can hold what the Go types cannot. It changes nothing.
func (s server) try(t *testing.T, object client.Object, spec string) error {
	scratch := object.DeepCopyObject().(client.Object)
	return s.Patch(t.Context(), scratch, client.RawPatch(types.MergePatchType, []byte(`{"spec":{`+spec+`}}`)), client.DryRunAll)
}

func (s server) testNames(t *testing.T) {
	for want, object := range map[string]client.Object{
		"one ShturvalUpdate, named shturval-update": &v1.ShturvalUpdate{ObjectMeta: named("second")},
		"one channel, named shturval-update":        &v1.ShturvalUpdateChannel{ObjectMeta: named("second"), Spec: newChannel().Spec},
		"has the name of its node":                  &v1.ShturvalNodeOperation{ObjectMeta: named("second"), Spec: newOperation().Spec},
	} {
		wantRefusal(t, "another name", s.Create(t.Context(), object), want)
	}
}
