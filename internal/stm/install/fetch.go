package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
)

const (
	hostsMount    = "/stm-hosts"
	defaultSocket = "/run/containerd/containerd.sock"
	// socketAnnotation is kubeadm's, up to Kubernetes 1.33.
	socketAnnotation = "kubeadm.alpha.kubernetes.io/cri-socket"
)

// fetchScript runs ctr in the host's root, from where the shell's own root leads back to the Secret.
// "content fetch" suits every snapshotter, and in containerd 2 does not leave the download to the daemon.
// The kubelet turns "$$" into "$".
const fetchScript = `chroot /proc/1/root ctr --address "$1" --namespace k8s.io content fetch --hosts-dir "/proc/$$$$/root` + hostsMount + `" "$2" >/dev/null || exit 1`

// fetch gets round a node that pulls nothing until it is set up, and is set up by an image that it must pull.
func (p *Plan) fetch(ctx context.Context, n *Node) error {
	var pods corev1.PodList
	if err := p.cluster.List(ctx, &pods, client.MatchingFields{"spec.nodeName": n.Name}); err != nil {
		return fmt.Errorf("list its pods: %w", err)
	}
	borrowed := borrowImage(pods.Items, n.object)
	if borrowed == "" {
		return errors.New("the node has no image of the system's from which a pod could start")
	}
	authorization, err := p.authorization(ctx)
	if err != nil {
		return err
	}
	files, err := p.settings.HostsDir(authorization)
	if err != nil {
		return err
	}
	// This is the name under which containerd looks for the image: by digest, without the tag.
	image, err := reference.ParseDockerRef(p.image)
	if err != nil {
		return err
	}
	pod := fetchPod(n.object, borrowed, image.String())
	secret := &corev1.SecretVolumeSource{SecretName: pod.Name, DefaultMode: new(int32(0o400))}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		secret.Items = append(secret.Items, corev1.KeyToPath{Key: name, Path: p.location.Host + "/" + name})
	}
	mount(pod, hostsMount, corev1.VolumeSource{Secret: secret})
	if _, err = p.run(ctx, pod, files); err != nil {
		// ctr logs each attempt before it gives the cause.
		text := err.Error()
		return errors.New(text[strings.LastIndex(text, "\nctr: ")+1:])
	}
	return nil
}

// fetchPod covers the borrowed image with the host's binaries and libraries, as it may hold not even a shell.
func fetchPod(node *corev1.Node, borrowed, image string) *corev1.Pod {
	socket := strings.TrimPrefix(cmp.Or(node.Annotations[socketAnnotation], defaultSocket), "unix://")
	pod := newPrivilegedPod(nodepod.InstallFetch, node.Name, corev1.Container{
		Image: borrowed, ImagePullPolicy: corev1.PullNever, WorkingDir: "/",
		Command: []string{"/bin/sh", "-c", fetchScript, "sh", socket, image},
		Env:     []corev1.EnvVar{{Name: "PATH", Value: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin"}},
	})
	lib64 := "/lib64"
	if node.Status.NodeInfo.Architecture != "amd64" {
		lib64 = "/usr/lib64" // containerd makes a missing folder, and Debian wants none at /lib64.
	}
	for _, dir := range [][2]string{{"/usr", "/usr"}, {"/bin", "/bin"}, {"/lib", "/lib"}, {"/lib64", lib64}} {
		mount(pod, dir[0], corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: dir[1]}})
	}
	return pod
}

func mount(pod *corev1.Pod, path string, source corev1.VolumeSource) {
	name, container := path[1:], &pod.Spec.Containers[0]
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path, ReadOnly: true})
}

// borrowImage finds an image that the node has and that is trusted with root already. An application's
// would not do: its /etc/ld.so.preload could run code in our privileged pod.
func borrowImage(pods []corev1.Pod, node *corev1.Node) string {
	var images []string
	for _, pod := range pods {
		for _, c := range pod.Spec.Containers {
			running := slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == c.Name && s.State.Running != nil })
			root := c.SecurityContext != nil && c.SecurityContext.Privileged != nil && *c.SecurityContext.Privileged
			switch {
			case running && root && pod.Namespace == metav1.NamespaceSystem:
				return c.Image
			case running && (root || pod.Namespace == metav1.NamespaceSystem):
				images = append(images, c.Image)
			}
		}
	}
	for _, image := range node.Status.Images {
		for _, name := range image.Names {
			if strings.HasPrefix(name, upstream+"/pause:") {
				images = append(images, name)
			}
		}
	}
	return cmp.Or(images...)
}
