package operation

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

// HandOver ends a wait for workloads, so that a later release can work on the node. The node then goes first, and owes the same workloads.
func HandOver(ctx context.Context, c client.Client, op *v1.ShturvalNodeOperation) error {
	owed, err := json.Marshal(op.Status.Workloads.List())
	if err == nil {
		err = Annotate(ctx, c, op, map[string]*string{v1.UnfinishedAnnotation: new(v1.UnfinishedHost), v1.OwedAnnotation: new(string(owed))})
	}
	if err != nil {
		return err
	}
	return End(ctx, c, op)
}

// Owed returns the workloads that HandOver has left with a node.
func Owed(n kubeadm.Node) (owed []v1.NotedWorkload) {
	// A person who removes either annotation, or spoils the list, has given them up.
	if n.Unfinished == "" || json.Unmarshal([]byte(n.Annotations[v1.OwedAnnotation]), &owed) != nil {
		return nil
	}
	return owed
}

// Annotate patches an operation's node, and no later one of that name. It removes the annotations whose value is nil.
func Annotate(ctx context.Context, c client.Client, op *v1.ShturvalNodeOperation, annotations map[string]*string) error {
	var patch struct {
		Metadata struct {
			UID         types.UID          `json:"uid"`
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.Annotations = op.Spec.NodeUID, annotations
	data, err := json.Marshal(patch)
	if err == nil {
		err = c.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: op.Name}}, client.RawPatch(types.MergePatchType, data))
	}
	if err != nil {
		return fmt.Errorf("annotate node %s: %w", op.Name, err)
	}
	return nil
}
