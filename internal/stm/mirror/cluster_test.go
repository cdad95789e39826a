package mirror_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/opencontainers/go-digest"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

func TestWhatAClusterNeeds(t *testing.T) {
	ctx, c := t.Context(), must(client.New(sandbox.StartAPIServer(t).Config, client.Options{}))(t)
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: v1.Namespace, Name: name} }
	labels := map[string]string{"app": "a"}
	template := func(image string) corev1.PodTemplateSpec {
		return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: image}}}}
	}
	job := func(image string) batchv1.JobSpec {
		spec := batchv1.JobSpec{Template: template(image)}
		spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		return spec
	}
	pinned, pulled, selector := digest.FromString("pinned").String(), digest.FromString("pulled").String(), &metav1.LabelSelector{MatchLabels: labels}
	running, finished := &corev1.Pod{ObjectMeta: named("running"), Spec: template("mirror:5000/platform/web:1@" + pinned).Spec}, &corev1.Pod{ObjectMeta: named("finished"), Spec: template("old:1").Spec}
	running.Spec.InitContainers = []corev1.Container{{Name: "b", Image: "busybox"}, {Name: "c", Image: "NOT/A:NAME:"}}
	for _, o := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1.Namespace}}, &corev1.ServiceAccount{ObjectMeta: named("default")}, running, finished,
		&corev1.ConfigMap{ObjectMeta: named(record.Name), Data: map[string]string{
			"currentVersion": "1.1.0", "progress": `{"route": [{"version": "1.1.0"}, {"version": "1.2.0"}], "nodeRelease": {"version": "1.0.0"}}`,
		}},
		&appsv1.Deployment{ObjectMeta: named("idle"), Spec: appsv1.DeploymentSpec{Replicas: new(int32), Selector: selector, Template: template("quay.io/idle:1")}},
		&appsv1.StatefulSet{ObjectMeta: named("db"), Spec: appsv1.StatefulSetSpec{Selector: selector, Template: template("quay.io/db:1")}},
		&appsv1.DaemonSet{ObjectMeta: named("agent"), Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template("quay.io/agent:1")}},
		&batchv1.Job{ObjectMeta: named("once"), Spec: job("quay.io/once:1")},
		&batchv1.CronJob{ObjectMeta: named("nightly"), Spec: batchv1.CronJobSpec{Schedule: "@daily", JobTemplate: batchv1.JobTemplateSpec{Spec: job("quay.io/nightly:1")}}},
	} {
		ok(t, c.Create(ctx, o))
	}
	running.Status.ContainerStatuses, finished.Status.Phase = []corev1.ContainerStatus{{Name: "a", ImageID: "mirror:5000/platform/web@" + pulled}}, corev1.PodSucceeded
	ok(t, errors.Join(c.Status().Update(ctx, running), c.Status().Update(ctx, finished)))

	got := must(mirror.ReadCluster(ctx, c, "prod", "v1.3.0"))(t)
	if got.Installed != "1.1.0" || !slices.Equal(got.Needs, []string{"1.3.0", "1.2.0", "1.0.0"}) ||
		!got.Images.Equal(sets.New(pinned, pulled, "library/busybox:latest", "idle:1", "db:1", "agent:1", "once:1", "nightly:1")) {
		t.Errorf("got %+v", got)
	}
}
