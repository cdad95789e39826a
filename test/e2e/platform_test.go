//go:build e2e && linux

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/lab"
	"github.com/shturval-updater/shturval-updater/test/samples"
)

func (c *cluster) kubernetesIs(ctx context.Context, version string) error {
	var nodes corev1.NodeList
	info, err := c.discovery.ServerVersion()
	if err := errors.Join(err, c.api.List(ctx, &nodes)); err != nil {
		return err
	}
	got := []string{info.GitVersion}
	for _, node := range nodes.Items {
		got = append(got, node.Status.NodeInfo.KubeletVersion)
	}
	if !slices.Equal(got, slices.Repeat([]string{"v" + version}, 1+c.Nodes)) {
		return fmt.Errorf("the API server and the kubelets are on %v, want %s", got, version)
	}
	return nil
}

// etcdIsOf asks the running etcd for its version, which must be the one that this kubeadm names.
func (c *cluster) etcdIsOf(ctx context.Context, kubernetes string) error {
	tags, err := lab.KubeadmTags(ctx, kubernetes)
	if err != nil {
		return err
	}
	version, _, _ := strings.Cut(tags["etcd"], "-")
	return c.prints(ctx, 1, `"`+regexp.QuoteMeta(version)+`"`, "sh", "-c", "curl --silent http://127.0.0.1:2381/metrics | grep ^etcd_server_version")
}

func (c *cluster) nodesAreInService(ctx context.Context) error {
	var nodes corev1.NodeList
	if err := c.api.List(ctx, &nodes); err != nil {
		return err
	}
	for _, node := range nodes.Items {
		ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		if node.Spec.Unschedulable || !ready {
			return fmt.Errorf("node %s: cordoned %t, ready %t", node.Name, node.Spec.Unschedulable, ready)
		}
	}
	return nil
}

// releasesAre asks the helm command, which must still be able to manage what the updater wrote.
func (c *cluster) releasesAre(ctx context.Context, updater, services string, names ...string) error {
	out, err := c.Run(ctx, "helm", "list", "--all-namespaces", "--output", "json")
	if err != nil {
		return err
	}
	var releases []struct{ Name, Status, Chart string }
	if err := json.Unmarshal([]byte(out), &releases); err != nil {
		return err
	}
	var got []string
	for _, r := range releases {
		version := services
		if r.Name == v1.Name {
			version = updater
		}
		if r.Status != "deployed" || !strings.HasSuffix(r.Chart, "-"+version) {
			return fmt.Errorf("release %s is %s with the chart %s, want it deployed on %s", r.Name, r.Status, r.Chart, version)
		}
		got = append(got, r.Name)
	}
	if slices.Sort(got); !slices.Equal(got, names) {
		return fmt.Errorf("the releases are %v, want %v", got, names)
	}
	return nil
}

func (c *cluster) webHas(ctx context.Context, theme string) error {
	var web appsv1.Deployment
	if err := c.get(ctx, "web", "web", &web); err != nil {
		return err
	}
	want := []corev1.EnvVar{{Name: "GREETING", Value: samples.Greeting}, {Name: "THEME", Value: theme}}
	if got := web.Spec.Template.Spec.Containers[0].Env; !slices.Equal(got, want) {
		return fmt.Errorf("web's environment is %v, want %v", got, want)
	}
	if s := web.Status; s.UpdatedReplicas != *web.Spec.Replicas || s.AvailableReplicas < *web.Spec.Replicas {
		return fmt.Errorf("web is not rolled out: %+v", s)
	}
	return nil
}

func (c *cluster) widgetFieldsAre(ctx context.Context, want ...string) error {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := c.get(ctx, "", "widgets.samples.example.com", &crd); err != nil {
		return err
	}
	if got := slices.Sorted(maps.Keys(crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties)); !slices.Equal(got, want) {
		return fmt.Errorf("a Widget has the fields %v, want %v", got, want)
	}
	return nil
}

func (c *cluster) legacyLogsIsGone(ctx context.Context) error {
	var (
		deployments appsv1.DeploymentList
		pods        corev1.PodList
		claim       corev1.PersistentVolumeClaim
		volume      corev1.PersistentVolume
	)
	if err := errors.Join(
		c.api.List(ctx, &deployments, client.InNamespace("logging")),
		c.api.List(ctx, &pods, client.InNamespace("logging"), client.MatchingLabels{"app": "legacy-logs"}),
		c.get(ctx, "logging", "legacy-logs", &claim),
		c.get(ctx, "", "legacy-logs", &volume),
	); err != nil {
		return err
	}
	if len(deployments.Items)+len(pods.Items) > 0 {
		return fmt.Errorf("%d Deployments and %d pods of legacy-logs are left", len(deployments.Items), len(pods.Items))
	}
	if claim.DeletionTimestamp != nil || volume.DeletionTimestamp != nil || claim.Status.Phase != corev1.ClaimBound {
		return fmt.Errorf("the claim is %s; its deletion time is %v and its volume's %v", claim.Status.Phase, claim.DeletionTimestamp, volume.DeletionTimestamp)
	}
	return nil
}

func (c *cluster) nodeWorkIsGone(ctx context.Context) error {
	var operations v1.ShturvalNodeOperationList
	var pods corev1.PodList
	if err := errors.Join(c.api.List(ctx, &operations), c.api.List(ctx, &pods)); err != nil {
		return err
	}
	if len(operations.Items) > 0 {
		return fmt.Errorf("the ShturvalNodeOperation %s is left", operations.Items[0].Name)
	}
	for _, pod := range pods.Items {
		if pod.Spec.HostPID {
			return fmt.Errorf("the node pod %s is left", pod.Name)
		}
	}
	return nil
}
