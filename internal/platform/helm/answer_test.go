package helm

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

func TestACauseQuotesNoValue(t *testing.T) {
	for answer, want := range map[string]string{
		`Job.batch "a" is invalid: spec.template: Invalid value: core.PodTemplateSpec{Env:[]core.EnvVar{{Value:"a\"}: s3cret"}}, P:(*int)(nil)}: field is immutable`: "spec.template: Invalid value: field is immutable",
		`Job.batch "a" is invalid: [a: Invalid value: {"b":["s3cret]"]}: too odd, c: Duplicate value: "s3cret", d: Invalid value: 1234: too low]`:                    "[a: Invalid value: too odd, c: Duplicate value, d: Invalid value: too low]",
		`failed to create typed patch object (a/b; /v1, Kind=Secret): .stringData.pin: expected string, got &value.valueUnstructured{Value:1234}`:                    ".stringData.pin: expected string",
		"Pod \"a\" is invalid: spec: Forbidden: pod updates may not change fields\n@@ -1 +1 @@\n-s3cret":                                                             "spec: Forbidden: pod updates may not change fields",
		"PersistentVolume \"a\" is invalid: spec: Forbidden: is immutable\n\u00a0\u00a0core.PersistentVolumeSource{\n-\u00a0s3cret":                                  "spec: Forbidden: is immutable",
		"admission webhook \"a\" denied the request:\n\nrule one: hunter22 is weak":                                                                                  `admission webhook "a" denied the request: rule one: *** is weak`,
	} {
		if got := causeOf(errors.New(answer), operands.Ref{}, map[string]any{"password": "hunter22"}); got != want {
			t.Errorf("%s\ngives %s\n want %s", answer, got, want)
		}
	}
}

func TestAnAnswerWithoutAVerdictIsNoRefusal(t *testing.T) {
	roles := schema.GroupResource{Resource: "roles"}
	for err, waits := range map[error]bool{
		apierrors.NewBadRequest(`admission webhook "a" does not support dry run`):                                                       false,
		apierrors.NewInternalError(errors.New("conversion webhook for example.com/v1, Kind=Cog failed")):                                false,
		apierrors.NewForbidden(roles, "a", errors.New(`user "ann" is attempting to grant RBAC permissions not currently held`)):         true,
		apierrors.NewForbidden(roles, "a", errors.New(`User "ann" cannot patch resource "roles" in API group "" in the namespace "a"`)): true,
		errors.New("connection refused"): true,
	} {
		if isRefusal(err) || mayPass(err) != waits {
			t.Errorf("%v: refusal is %t, and the updater waits is %t", err, isRefusal(err), mayPass(err))
		}
	}
}
