package mirror

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Cluster is what a cluster needs of its mirror.
type Cluster struct {
	Name      string
	Installed string
	// Needs holds the other releases that it has begun, has been asked for, or gives to an outdated node.
	Needs []string
	// Images holds a DIGEST or a PATH:TAG for each image of a pod or a pod template. The path is without the host.
	Images sets.Set[string]
}

// ReadCluster takes the version that the cluster's update asks for, which may be empty.
func ReadCluster(ctx context.Context, c client.Client, name, asked string) (Cluster, error) {
	rec, err := record.Load(ctx, c)
	if err != nil {
		return Cluster{}, err
	}
	cluster := Cluster{Name: name, Installed: rec.Current, Images: sets.New[string]()}
	ahead := []string{strings.TrimPrefix(asked, "v")}
	for _, hop := range rec.Route {
		ahead = append(ahead, hop.Version)
	}
	cluster.Needs = slices.DeleteFunc(ahead, func(version string) bool { return !versionmap.Older(rec.Current, version) })
	if rec.NodeRelease != nil {
		cluster.Needs = append(cluster.Needs, rec.NodeRelease.Version)
	}
	err = errors.Join(
		kubeclient.Each(ctx, c, &corev1.PodList{}, cluster.addPod),
		kubeclient.Each(ctx, c, &appsv1.DeploymentList{}, func(o *appsv1.Deployment) error { return cluster.addSpec(o.Spec.Template.Spec) }),
		kubeclient.Each(ctx, c, &appsv1.StatefulSetList{}, func(o *appsv1.StatefulSet) error { return cluster.addSpec(o.Spec.Template.Spec) }),
		kubeclient.Each(ctx, c, &appsv1.DaemonSetList{}, func(o *appsv1.DaemonSet) error { return cluster.addSpec(o.Spec.Template.Spec) }),
		kubeclient.Each(ctx, c, &batchv1.CronJobList{}, func(o *batchv1.CronJob) error { return cluster.addSpec(o.Spec.JobTemplate.Spec.Template.Spec) }),
		kubeclient.Each(ctx, c, &batchv1.JobList{}, cluster.addJob),
	)
	return cluster, err
}

func (c Cluster) addPod(pod *corev1.Pod) error {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if _, pinned, ok := strings.Cut(status.ImageID, "@"); ok {
			c.Images.Insert(pinned)
		}
	}
	return c.addSpec(pod.Spec)
}

func (c Cluster) addJob(job *batchv1.Job) error {
	if job.Status.CompletionTime != nil {
		return nil
	}
	return c.addSpec(job.Spec.Template.Spec)
}

func (c Cluster) addSpec(spec corev1.PodSpec) error {
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		c.addImage(container.Image)
	}
	for _, volume := range spec.Volumes {
		if volume.Image != nil {
			c.addImage(volume.Image.Reference)
		}
	}
	return nil
}

// addImage passes over a name that no runtime could pull.
func (c Cluster) addImage(image string) {
	switch ref, _ := reference.ParseDockerRef(image); named := ref.(type) {
	case reference.Canonical:
		c.Images.Insert(named.Digest().String())
	case reference.NamedTagged:
		c.Images.Insert(reference.Path(named) + ":" + named.Tag())
	}
}

// runs goes by path alone, as a node may know the mirror under another name, or reach it through a redirect.
func (c Cluster) runs(prefix string, at place, tags []string) bool {
	return c.Images.Has(at.digest.String()) || slices.ContainsFunc(tags, func(tag string) bool {
		return c.Images.HasAny(at.path+":"+tag, path.Join(prefix, at.path)+":"+tag)
	})
}
