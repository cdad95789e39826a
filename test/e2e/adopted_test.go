//go:build e2e && linux

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/lab"
)

type helmRelease struct{ Name, Revision, Status, Chart string }

func (c *cluster) helmReleases(ctx context.Context) (map[string]helmRelease, error) {
	out, err := c.Run(ctx, "helm", "list", "--all-namespaces", "--output", "json")
	if err != nil {
		return nil, err
	}
	var list []helmRelease
	err = json.Unmarshal([]byte(out), &list)
	releases := map[string]helmRelease{}
	for _, r := range list {
		releases[r.Name] = r
	}
	return releases, err
}

// workloadsNow describes every container and Helm release but the updater's, so that a restart or an upgrade shows.
func (c *cluster) workloadsNow(ctx context.Context, t *testing.T) map[string]string {
	var pods corev1.PodList
	releases, err := c.helmReleases(ctx)
	must(t, errors.Join(err, c.api.List(ctx, &pods)))
	state := map[string]string{}
	for name, r := range releases {
		if name != v1.Name {
			state["release "+name] = fmt.Sprint(r)
		}
	}
	for _, pod := range pods.Items {
		for _, s := range pod.Status.ContainerStatuses {
			if pod.Namespace != v1.Namespace {
				state[pod.Namespace+"/"+pod.Name+"/"+s.Name] = fmt.Sprintf("pod %s, %s, %d restarts", pod.UID, s.ContainerID, s.RestartCount)
			}
		}
	}
	return state
}

func (c *cluster) isIdleOn(ctx context.Context, version string) error {
	var update v1.ShturvalUpdate
	if err := c.get(ctx, v1.Namespace, v1.Name, &update); err != nil {
		return err
	}
	if s := update.Status; s.Phase != v1.PhaseIdle || s.CurrentVersion != version {
		return fmt.Errorf("the update is %q on %q, want Idle on %s", s.Phase, s.CurrentVersion, version)
	}
	return nil
}

func (c *cluster) lateNodesAre(ctx context.Context, want ...string) error {
	out, err := c.Run(ctx, "kubectl", "--namespace", v1.Namespace, "get", "shturvalupdate", v1.Name, "--output", "jsonpath={.status.lateNodes.names[*]}")
	if got := strings.Fields(out); err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("the status names the outdated nodes %v, want %v", got, want)
	}
	return err
}

func (c *cluster) releasesKeptValues(ctx context.Context) error {
	releases, err := c.helmReleases(ctx)
	if err != nil {
		return err
	}
	for _, r := range ownReleases {
		if got := releases[r.name]; got.Status != "deployed" || got.Chart != r.name+"-"+r.next {
			return fmt.Errorf("release %s is %+v, want it deployed on %s", r.name, got, r.next)
		}
		out, err := c.Run(ctx, "helm", "get", "values", r.name, "--namespace", r.name, "--output", "json")
		if err != nil {
			return err
		}
		var got ownValues
		if err := json.Unmarshal([]byte(out), &got); err != nil {
			return err
		}
		if got != r.values {
			return fmt.Errorf("release %s has the values %s, want %+v", r.name, out, r.values)
		}
	}
	return nil
}

// podsComeFromTheMirror wants exactly these containers, each asking the mirror for its image.
// Only the operand and node-proxy, which are in no chart, keep their names.
func (c *cluster) podsComeFromTheMirror(ctx context.Context) error {
	var pods corev1.PodList
	tags, err := lab.KubeadmTags(ctx, newKubernetes)
	if err := errors.Join(err, c.api.List(ctx, &pods)); err != nil {
		return err
	}
	ownNames := map[string]int{lab.NewOperand: lab.Nodes, "registry.k8s.io/kube-proxy:v" + oldKubernetes: lab.Nodes}
	want := map[string]int{
		"etcd:" + tags["etcd"]: 1, "kube-apiserver:v" + newKubernetes: 1, "kube-controller-manager:v" + newKubernetes: 1, "kube-scheduler:v" + newKubernetes: 1,
		"coredns/coredns": 2, "example/web": 2, "example/agent": lab.Nodes, "example/store-operator": 1, "shturval/updater": 1,
	}
	maps.Copy(want, ownNames)
	got := map[string]int{}
	for _, pod := range pods.Items {
		if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		image, mirrored := strings.CutPrefix(pod.Spec.Containers[0].Image, lab.Mirror+"/")
		if s := pod.Status.ContainerStatuses; !mirrored && ownNames[image] == 0 || len(s) != 1 || !s[0].Ready {
			return fmt.Errorf("pod %s/%s asks for %s, want one ready container from the mirror", pod.Namespace, pod.Name, pod.Spec.Containers[0].Image)
		}
		// kubeadm names a tag, and the updater a digest.
		if name, _, pinned := strings.Cut(image, "@"); pinned {
			image, _, _ = strings.Cut(name, ":")
		}
		got[image]++
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("the running containers are %v, want %v", got, want)
	}
	return nil
}

func (c *cluster) clusterRuns(ctx context.Context) error {
	return errors.Join(c.kubernetesIs(ctx, newKubernetes), c.nodesAreInService(ctx), c.controlPlaneIsReady(ctx), c.releasesAnswer(ctx))
}

func (c *cluster) updaterIsGone(ctx context.Context) error {
	releases, err := c.helmReleases(ctx)
	if err != nil {
		return err
	}
	if got := slices.Sorted(maps.Keys(releases)); !slices.Equal(got, []string{"agent", "coredns", "store", "web"}) {
		return fmt.Errorf("the Helm releases are %v, want only the administrator's", got)
	}
	left, err := c.Run(ctx, "kubectl", "get", "--all-namespaces", "--output", "name",
		"deployments,jobs,pods,clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings")
	if err != nil {
		return err
	}
	for name := range strings.FieldsSeq(left) {
		if strings.Contains(name, "shturval") {
			return fmt.Errorf("%s is left", name)
		}
	}
	finalizers, err := c.Run(ctx, "kubectl", "get", "shturval,nodes", "--all-namespaces", "--output", "jsonpath={.items[*].metadata.finalizers}")
	if err == nil && strings.TrimSpace(finalizers) != "" {
		return fmt.Errorf("the finalizers %s are left", finalizers)
	}
	return err
}
