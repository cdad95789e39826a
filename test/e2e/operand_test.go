//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/test/lab"
)

const operandNamespace = "stores"

// operandIs wants the operator's server running on each node, under the name that is compiled into the operator.
func (c *cluster) operandIs(ctx context.Context, image string) error {
	var pods corev1.PodList
	if err := c.api.List(ctx, &pods, client.InNamespace(operandNamespace)); err != nil {
		return err
	}
	if len(pods.Items) != lab.Nodes {
		return fmt.Errorf("the operand has %d pods, want %d", len(pods.Items), lab.Nodes)
	}
	for _, pod := range pods.Items {
		if s := pod.Status.ContainerStatuses; pod.Spec.Containers[0].Image != image || len(s) != 1 || !s[0].Ready {
			return fmt.Errorf("pod %s asks for %s and has the status %+v, want it ready on %s", pod.Name, pod.Spec.Containers[0].Image, s, image)
		}
	}
	return nil
}

// operandIsListed wants the running operand under the service that starts it, from another namespace.
func (c *cluster) operandIsListed(t *testing.T) {
	text, err := os.ReadFile(c.Path("platform", "release.yaml"))
	must(t, err)
	var release struct {
		Services []struct {
			Name   string
			Images []string
		}
	}
	must(t, yaml.Unmarshal(text, &release))
	var listed []string
	for _, service := range release.Services {
		for _, image := range service.Images {
			listed = append(listed, service.Name+": "+image)
		}
	}
	if want := []string{"store: " + lab.OldOperand}; !slices.Equal(listed, want) {
		t.Errorf("the services list the images %q, want %q", listed, want)
	}
}

// newOperandIsUnknown shows that only the update can have brought the new operand and the redirect for its registry.
func (c *cluster) newOperandIsUnknown(ctx context.Context) (err error) {
	registry, _, _ := strings.Cut(lab.NewOperand, "/")
	for n := 1; n <= lab.Nodes; n++ {
		known, failed := c.RunOnNode(ctx, n, "sh", "-ec", "ls /etc/containerd/certs.d; ctr --namespace k8s.io images list --quiet")
		if strings.Contains(known, registry) {
			failed = fmt.Errorf("%s knows %s before the update:\n%s", nodeName(n), registry, known)
		}
		err = errors.Join(err, failed)
	}
	return err
}
