//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
	"github.com/shturval-updater/shturval-updater/test/lab"
)

const (
	appNamespace = metav1.NamespaceDefault
	appPort      = 8080
)

// application is a user's workload that starts slowly and needs all of its replicas. No release knows it.
type application struct {
	name     string
	replicas int32
}

var applications = []application{{"five", 5}, {"single", 1}}

func (a application) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: appNamespace, Name: a.name}
}

func (a application) labels() map[string]string { return map[string]string{"app": a.name} }

func (a application) deployment(replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: a.meta(), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas,
		Selector: &metav1.LabelSelector{MatchLabels: a.labels()},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: a.labels()},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name:  "app",
				Image: lab.Mirror + "/samples/web:" + oldPlatform,
				Args:  []string{"-startup=15s", "-linger=5s"},
				Env:   []corev1.EnvVar{{Name: "GREETING", Value: a.name}},
				ReadinessProbe: &corev1.Probe{
					ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(appPort)}},
					PeriodSeconds: 1,
				},
			}}},
		},
	}}
}

func (a application) service() *corev1.Service {
	return &corev1.Service{ObjectMeta: a.meta(), Spec: corev1.ServiceSpec{
		Selector: a.labels(),
		Ports:    []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(appPort)}},
	}}
}

// budget allows no disruption.
func (a application) budget() *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: a.meta(), Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt32(a.replicas)),
		Selector:     &metav1.LabelSelector{MatchLabels: a.labels()},
	}}
}

func (c *cluster) deploy(ctx context.Context, t testing.TB, app application, replicas int32) {
	must(t, errors.Join(c.api.Create(ctx, app.deployment(replicas)), c.api.Create(ctx, app.service())))
}

func (c *cluster) podsOf(ctx context.Context, app application, only ...client.ListOption) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := c.api.List(ctx, &pods, append(only, client.InNamespace(appNamespace), client.MatchingLabels(app.labels()))...)
	return pods.Items, err
}

// applicationsAreWhole wants every replica ready, and no other pod on its way in or out.
func (c *cluster) applicationsAreWhole(ctx context.Context) error {
	for _, app := range applications {
		var deployment appsv1.Deployment
		pods, err := c.podsOf(ctx, app)
		if err := errors.Join(err, c.get(ctx, appNamespace, app.name, &deployment)); err != nil {
			return err
		}
		if ready := deployment.Status.ReadyReplicas; ready != app.replicas || len(pods) != int(app.replicas) {
			return fmt.Errorf("%s has %d pods and %d ready replicas, want %d", app.name, len(pods), ready, app.replicas)
		}
	}
	return nil
}

// applicationsAreUnedited relies on the generation, which also counts an edit that was undone.
func (c *cluster) applicationsAreUnedited(ctx context.Context) error {
	for _, app := range applications {
		var d appsv1.Deployment
		if err := c.get(ctx, appNamespace, app.name, &d); err != nil {
			return err
		}
		if d.Generation != 1 || *d.Spec.Replicas != app.replicas {
			return fmt.Errorf("%s has %d replicas in generation %d, want %d in the first", app.name, *d.Spec.Replicas, d.Generation, app.replicas)
		}
	}
	return nil
}

func (c *cluster) drainsLeftNothing(ctx context.Context) error {
	var isolated corev1.PodList
	var nodes corev1.NodeList
	if err := errors.Join(c.api.List(ctx, &isolated, client.HasLabels{workload.IsolatedLabel}), c.api.List(ctx, &nodes)); err != nil {
		return err
	}
	if len(isolated.Items) > 0 {
		return fmt.Errorf("pod %s is still isolated", isolated.Items[0].Name)
	}
	for _, node := range nodes.Items {
		for _, taint := range node.Spec.Taints {
			if strings.HasPrefix(taint.Key, v1.GroupVersion.Group+"/") {
				return fmt.Errorf("node %s still has the taint %s", node.Name, taint.Key)
			}
		}
	}
	return nil
}
