//go:build e2e && linux

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/shturval-updater/shturval-updater/test/lab"
)

// releasedImage is an image of the new release, and the number of containers that run it.
type releasedImage struct {
	tag        string
	containers int
	// byTag marks the images that kubeadm names, as it knows no digests.
	byTag bool
}

func workloads(kubeadm map[string]string) map[string]releasedImage {
	return map[string]releasedImage{
		"etcd":                    {kubeadm["etcd"], 1, true},
		"coredns":                 {kubeadm["coredns"], 2, true},
		"kube-apiserver":          {"v" + newKubernetes, 1, true},
		"kube-controller-manager": {"v" + newKubernetes, 1, true},
		"kube-scheduler":          {"v" + newKubernetes, 1, true},
		"kube-proxy":              {"v" + newKubernetes, lab.Nodes, true},
		"shturval/updater":        {newPlatform, 1, false},
		"samples/node-agent":      {newPlatform, lab.Nodes, false},
		"samples/widgets":         {newPlatform, 1, false},
		"samples/web":             {newPlatform, 2, false},
	}
}

// podsRunTheRelease wants exactly the workloads, and nothing else, to be running beside the applications.
func (c *cluster) podsRunTheRelease(ctx context.Context) error {
	var pods corev1.PodList
	tags, err := lab.KubeadmTags(ctx, newKubernetes)
	if err := errors.Join(err, c.api.List(ctx, &pods)); err != nil {
		return err
	}
	got, want, released := map[string]int{}, map[string]int{}, workloads(tags)
	for path, w := range released {
		want[path] = w.containers
	}
	for _, pod := range pods.Items {
		if pod.Namespace == appNamespace || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		if len(pod.Spec.Containers) != 1 || len(pod.Status.ContainerStatuses) != 1 || !pod.Status.ContainerStatuses[0].Ready {
			return fmt.Errorf("pod %s/%s does not have one ready container", pod.Namespace, pod.Name)
		}
		path, err := c.workloadOf(ctx, released, pod.Spec.Containers[0].Image, pod.Status.ContainerStatuses[0].ImageID)
		if err != nil {
			return fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
		got[path]++
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("the running containers are %v, want %v", got, want)
	}
	return nil
}

// workloadOf checks what a container asks for, and what its node runs, against the mirror.
func (c *cluster) workloadOf(ctx context.Context, released map[string]releasedImage, image, imageID string) (string, error) {
	name, pinned, _ := strings.Cut(strings.TrimPrefix(image, lab.Mirror+"/"), "@")
	path, tag, _ := strings.Cut(name, ":")
	w, known := released[path]
	if !known || !strings.HasPrefix(image, lab.Mirror+"/") {
		return "", fmt.Errorf("%s is not one of the release's images in the mirror", image)
	}
	out, err := c.Run(ctx, "crane", "digest", lab.Mirror+"/"+path+":"+w.tag)
	if err != nil {
		return "", err
	}
	switch digest := strings.TrimSpace(out); {
	case w.byTag && tag != w.tag:
		return "", fmt.Errorf("it asks for %s, want the tag %s", image, w.tag)
	case !w.byTag && pinned != digest:
		return "", fmt.Errorf("it asks for %s, want the digest %s", image, digest)
	case imageID != lab.Mirror+"/"+path+"@"+digest:
		return "", fmt.Errorf("it runs %s, want the digest %s from the mirror", imageID, digest)
	}
	return path, nil
}

// nodesPulledFromTheMirror also covers the sandbox image, hooks and node pods, which are not running any more.
func (c *cluster) nodesPulledFromTheMirror(ctx context.Context) error {
	for n := 1; n <= c.Nodes; n++ {
		images, err := c.RunOnNode(ctx, n, "ctr", "--namespace", "k8s.io", "images", "list", "--quiet")
		if err != nil {
			return err
		}
		if !strings.Contains(images, lab.Mirror+"/kube-proxy:v"+newKubernetes) {
			return fmt.Errorf("node %d lacks the new kube-proxy:\n%s", n, images)
		}
		for image := range strings.FieldsSeq(images) {
			if !strings.HasPrefix(image, lab.Mirror+"/") && !strings.HasPrefix(image, "sha256:") {
				return fmt.Errorf("node %d holds %s", n, image)
			}
		}
	}
	return nil
}

// inside lists the lab's hosts, its pods, and addresses that never leave a link.
var inside = []string{"10.77.0.0/24", "10.244.0.0/16", "127.0.0.0/8", "::1/128", "fe80::/64", "ff00::/8"}

func isInside(destination string) bool {
	network, err := netip.ParsePrefix(destination)
	if address, notOne := netip.ParseAddr(destination); notOne == nil {
		network, err = address.Prefix(address.BitLen())
	}
	return err == nil && slices.ContainsFunc(inside, func(s string) bool {
		p := netip.MustParsePrefix(s)
		return p.Contains(network.Addr()) && p.Bits() <= network.Bits()
	})
}

// networkIsClosed reads the routing tables and sends nothing. A node may hand a packet for
// anywhere to the hub, but the hub must know only the lab.
func (c *cluster) networkIsClosed(ctx context.Context) error {
	command := []string{"ip", "-json", "route", "show", "table", "all"}
	table, err := c.Run(ctx, command...)
	if err != nil {
		return err
	}
	if err := routesStayInside(table, ""); err != nil {
		return fmt.Errorf("the hub: %w", err)
	}
	for n := 1; n <= c.Nodes; n++ {
		if table, err = c.RunOnNode(ctx, n, command...); err != nil {
			return err
		}
		if err := routesStayInside(table, lab.Hub); err != nil {
			return fmt.Errorf("node %d: %w", n, err)
		}
	}
	return nil
}

func routesStayInside(table, defaultGateway string) error {
	var routes []struct{ Dst, Gateway string }
	if err := json.Unmarshal([]byte(table), &routes); err != nil {
		return err
	}
	for _, route := range routes {
		if !isInside(route.Dst) && (defaultGateway == "" || route.Gateway != defaultGateway) {
			return fmt.Errorf("a route leads to %s through %q", route.Dst, route.Gateway)
		}
	}
	return nil
}
