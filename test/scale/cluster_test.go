package scale

import (
	"context"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

const (
	soak = time.Second

	replicas, members    = 10, 3
	workloadsInNamespace = 10
	imagesOnNode         = 20
)

var inPool = map[string]string{"pool": "workers"}

type cluster struct {
	*sandbox.Sandbox
	b       *testing.B
	api     client.Client
	workers int
	began   time.Time
}

func workerName(i int) string { return fmt.Sprintf("node-%05d", i) }

func start(b *testing.B, workers int) *cluster {
	c := &cluster{b: b, workers: workers, began: time.Now()}
	c.Sandbox = sandbox.Start(b, sandbox.Options{ControlPlanes: 1, Large: true, UpdaterArgs: []string{
		"--set", "update.nodes.soak=" + soak.String(), "--set-json", fmt.Sprintf(`env=[{"name":"UPDATER_PROFILE_ADDRESS","value":%q}]`, *profile),
	}})
	known, err := kubeclient.Scheme()
	must(b, err)
	c.api, err = client.New(c.Config, client.Options{Scheme: known})
	must(b, err)
	c.each(workers, func(ctx context.Context, i int) error {
		return c.Join(ctx, sandbox.NodeSpec{Name: workerName(i), Version: samples.KubernetesVersion(samples.Baseline), Labels: inPool, Images: imagesOnNode})
	})
	must(b, c.api.Create(b.Context(), &v1.ShturvalNodePool{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: "workers"},
		Spec:       v1.ShturvalNodePoolSpec{NodeSelector: metav1.LabelSelector{MatchLabels: inPool}, MaxUnavailable: new(intstr.FromString("10%"))},
	}))
	// The sample platform's DaemonSet has a pod on each node.
	c.run("kubectl", "--namespace", "kube-system", "rollout", "status", "daemonset", "--timeout", "30m")
	c.say("%d workers have joined", workers)
	return c
}

func (c *cluster) say(format string, args ...any) {
	fmt.Printf("%7s  %s\n", time.Since(c.began).Round(time.Second), fmt.Sprintf(format, args...))
}

func (c *cluster) run(name string, args ...string) {
	c.b.Helper()
	_, err := c.Run(c.b.Context(), name, args...)
	must(c.b, err)
}

func (c *cluster) each(n int, do func(context.Context, int) error) {
	c.b.Helper()
	group, ctx := errgroup.WithContext(c.b.Context())
	group.SetLimit(16)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	must(c.b, group.Wait())
}

func (c *cluster) addNamespace(ctx context.Context, name string) error {
	if err := c.api.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(c.api.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "default"}}))
}

func (c *cluster) podSpec() corev1.PodSpec {
	return corev1.PodSpec{NodeSelector: inPool, Containers: []corev1.Container{{Name: "web", Image: c.Mirror + "/samples/web:" + samples.Baseline}}}
}

// deploy makes Deployments, whose pods a drain replaces first, and StatefulSets, whose members take turns.
func (c *cluster) deploy(stateless, stateful int) {
	deployments, sets := stateless/replicas, stateful/members
	namespace := func(i int) string { return fmt.Sprint("team-", i) }
	c.each((deployments+sets+workloadsInNamespace-1)/workloadsInNamespace, func(ctx context.Context, i int) error { return c.addNamespace(ctx, namespace(i)) })
	c.each(deployments+sets, func(ctx context.Context, i int) error {
		labels := map[string]string{"app": fmt.Sprint("app-", i)}
		meta := metav1.ObjectMeta{Namespace: namespace(i / workloadsInNamespace), Name: labels["app"]}
		selector, template := &metav1.LabelSelector{MatchLabels: labels}, corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: c.podSpec()}
		if i < deployments {
			d := &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: selector, Template: template}}
			return c.createAndAwait(ctx, d, func() bool { return d.Status.AvailableReplicas == replicas })
		}
		s := &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: new(int32(members)), Selector: selector, Template: template}}
		return c.createAndAwait(ctx, s, func() bool { return s.Status.AvailableReplicas == members })
	})
	c.say("%d pods of %d Deployments and %d of %d StatefulSets run", deployments*replicas, deployments, sets*members, sets)
}

func (c *cluster) createAndAwait(ctx context.Context, workload client.Object, available func() bool) error {
	if err := c.api.Create(ctx, workload); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, 10*time.Minute, false, func(ctx context.Context) (bool, error) {
		err := c.api.Get(ctx, client.ObjectKeyFromObject(workload), workload)
		return available(), err
	})
}

// addUnrelatedPods makes pods that cost the machine nothing more, as no scheduler has their name.
func (c *cluster) addUnrelatedPods(n int) {
	const namespace = "unrelated"
	must(c.b, c.addNamespace(c.b.Context(), namespace))
	c.each(n, func(ctx context.Context, i int) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("pod-", i)}, Spec: c.podSpec()}
		pod.Spec.SchedulerName = "nobody"
		return c.api.Create(ctx, pod)
	})
}
