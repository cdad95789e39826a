package kubelet

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

const snapshotDir = "/var/lib/shturval-update/etcd-snapshots/"

// snapshot answers as a control plane that has saved etcd. A simulated node has no disk, so the file
// is made up: its content is a list of the nodes. The revision is that of the real etcd.
func (n *Nodes) snapshot(ctx context.Context, node *node, version string) (string, error) {
	if !node.controlPlane {
		return "", fmt.Errorf("%s runs no etcd of its own", node.name)
	}
	nodes, err := n.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	revision, err := strconv.ParseInt(nodes.ResourceVersion, 10, 64)
	if err != nil {
		return "", err
	}
	content, at := []byte(nodes.String()), n.snapshotTime(node.name)
	message, err := json.Marshal(v1.EtcdSnapshot{
		Path: snapshotDir + hosttask.SnapshotName(version, at), Size: int64(len(content)), SHA256: fmt.Sprintf("%x", sha256.Sum256(content)),
		Revision: revision, Time: metav1.NewTime(at),
	})
	return string(message), err
}

// snapshotTime is in a later second than the node's last snapshot, as a host never uses a name twice.
func (n *Nodes) snapshotTime(node string) time.Time {
	at := time.Now()
	for _, task := range n.HostTasks() {
		var earlier v1.EtcdSnapshot
		if task.Node != node || task.Action != hosttask.Snapshot || json.Unmarshal([]byte(task.Message), &earlier) != nil {
			continue
		}
		if next := earlier.Time.Add(time.Second); at.Before(next) {
			at = next
		}
	}
	return at
}
