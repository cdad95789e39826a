//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/shturval-updater/shturval-updater/test/lab"
)

const (
	// The members listen on their nodes' addresses, so that a failed write is no fault of DNS or of kube-proxy.
	memberPort, peerPort = 12379, 12380
	memberDisk           = "/var/lib/database"
	// memberStartup outlasts the soak. A rollout that looked only at nodes would evict the next member while the last one is still away.
	memberStartup = "12s"
)

// database is a user's own etcd, with a member on each node's disk and no PodDisruptionBudget.
var database = application{"database", lab.Nodes}

func memberURL(n, port int) string { return fmt.Sprintf("http://%s:%d", lab.Address(n), port) }

func (c *cluster) deployDatabase(ctx context.Context, t *testing.T) {
	tags, err := lab.KubeadmTags(ctx, oldKubernetes)
	must(t, err)
	for n := 1; n <= lab.Nodes; n++ {
		c.mustRunOn(ctx, t, n, "mkdir", "--mode", "700", memberDisk)
		must(t, c.api.Create(ctx, localVolume(nodeName(n))))
	}
	must(t, c.api.Create(ctx, &appsv1.StatefulSet{ObjectMeta: database.meta(), Spec: appsv1.StatefulSetSpec{
		Replicas:            &database.replicas,
		Selector:            &metav1.LabelSelector{MatchLabels: database.labels()},
		PodManagementPolicy: appsv1.ParallelPodManagement,
		Template:            corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: database.labels()}, Spec: member(lab.Mirror + "/etcd:" + tags["etcd"])},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &database.name, AccessModes: oneWriter, Resources: corev1.VolumeResourceRequirements{Requests: diskSize},
		}}},
	}}))
}

var (
	oneWriter = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	diskSize  = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
)

func localVolume(node string) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: database.name + "-" + node}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: database.name, AccessModes: oneWriter, Capacity: diskSize,
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: memberDisk}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}}}},
	}}
}

// member has the name of its node, which its volume never lets it leave.
func member(image string) corev1.PodSpec {
	var peers []string
	for n := 1; n <= lab.Nodes; n++ {
		peers = append(peers, nodeName(n)+"="+memberURL(n, peerPort))
	}
	field := func(name, path string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
	}
	forClients, forPeers := fmt.Sprint("http://$(ADDRESS):", memberPort), fmt.Sprint("http://$(ADDRESS):", peerPort)
	return corev1.PodSpec{
		HostNetwork:    true,
		Tolerations:    []corev1.Toleration{{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}},
		InitContainers: []corev1.Container{{Name: "recover", Image: lab.Mirror + "/samples/web:" + oldPlatform, Args: []string{"-startup=" + memberStartup, "exit", "0"}}},
		Containers: []corev1.Container{{
			Name: "etcd", Image: image,
			Env: []corev1.EnvVar{field("NODE", "spec.nodeName"), field("ADDRESS", "status.hostIP")},
			Args: []string{
				"--name=$(NODE)", "--data-dir=/data", "--initial-cluster=" + strings.Join(peers, ","),
				"--listen-client-urls=" + forClients, "--advertise-client-urls=" + forClients,
				"--listen-peer-urls=" + forPeers, "--initial-advertise-peer-urls=" + forPeers,
			},
			VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
			ReadinessProbe: &corev1.Probe{
				ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/readyz", Port: intstr.FromInt32(memberPort)}},
				PeriodSeconds: 1, TimeoutSeconds: 5,
			},
		}},
	}
}

// awaitMembers waits until every member is ready, and none of them in one of the former pods.
func (c *cluster) awaitMembers(ctx context.Context, t *testing.T, former []types.UID) (ready []types.UID) {
	must(t, eventually(ctx, 2*time.Minute, func(ctx context.Context) (err error) {
		ready, err = c.readyMembers(ctx, former)
		return err
	}))
	return ready
}

func (c *cluster) readyMembers(ctx context.Context, former []types.UID) (ready []types.UID, err error) {
	pods, err := c.podsOf(ctx, database)
	for _, pod := range pods {
		if slices.Contains(former, pod.UID) {
			err = errors.Join(err, fmt.Errorf("no drain has evicted %s", pod.Name))
		}
		if s := pod.Status.ContainerStatuses; len(s) == 1 && s[0].Ready && pod.DeletionTimestamp == nil {
			ready = append(ready, pod.UID)
		}
	}
	if len(ready) != int(database.replicas) {
		err = errors.Join(err, fmt.Errorf("%d of the database's members are ready, want %d", len(ready), database.replicas))
	}
	return ready, err
}
