package cycle

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

var (
	// handTools are the first letters of the field managers that people use.
	handTools = []string{"kubectl", "k9s", "node-fetch", "headlamp"}
	// automaticTaints are the first letters of the taints that Kubernetes, Cluster API, autoscalers and we set.
	automaticTaints = []string{
		"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "node-role.kubernetes.io/control-plane", "node.cluster.x-k8s.io/",
		"ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler", v1.GroupVersion.Group + "/",
	}
)

// Losses warns of each label and taint that the pool's new nodes will lack.
func Losses(ctx context.Context, c kubernetes.Interface, api *clusterapi.API, pool Pool, owner *clusterapi.Owner) ([]string, error) {
	selector, err := metav1.LabelSelectorAsSelector(&pool.Spec.NodeSelector)
	if err != nil {
		return nil, err
	}
	nodes, err := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, fmt.Errorf("list the nodes of pool %s: %w", pool.Name, err)
	}
	kept, err := api.TemplateTaints(ctx, owner)
	return losses(nodes.Items, kept), err
}

func losses(nodes []corev1.Node, keptTaints []string) (warnings []string) {
	on := map[string][]string{}
	for _, node := range nodes {
		for _, key := range labelsByHand(node) {
			what := fmt.Sprintf("label %s=%s", key, node.Labels[key])
			on[what] = append(on[what], node.Name)
		}
		for _, taint := range node.Spec.Taints {
			if !slices.Contains(keptTaints, taint.Key) && !startsWithAny(taint.Key, automaticTaints) {
				what := "taint " + taint.ToString()
				on[what] = append(on[what], node.Name)
			}
		}
	}
	for _, what := range slices.Sorted(maps.Keys(on)) {
		warnings = append(warnings, fmt.Sprintf("the %s on %s was set by hand, and new nodes will lack it", what, report.Names(on[what])))
	}
	return warnings
}

func labelsByHand(node corev1.Node) (keys []string) {
	for _, entry := range node.ManagedFields {
		var owned struct {
			Metadata struct {
				Labels map[string]struct{} `json:"f:labels"`
			} `json:"f:metadata"`
		}
		if !startsWithAny(entry.Manager, handTools) || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) != nil {
			continue
		}
		for field := range owned.Metadata.Labels {
			if key, isLabel := strings.CutPrefix(field, "f:"); isLabel && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func startsWithAny(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
