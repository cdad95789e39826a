// Package authoring writes the files that a release is built from: the first from a live cluster,
// and each later one from the one before.
package authoring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/release/addon"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
)

// Inventory is what a cluster runs.
type Inventory struct {
	// Kubeadm is nil if kubeadm does not manage the cluster. NotKubeadm then says why.
	Kubeadm    *kubeadm.Cluster
	NotKubeadm string
	Releases   []helm.Installed
	Uses       []Use
	// APIVersions are those that are not Kubernetes' own. The kinds of SilentAPIs among them could not be listed.
	APIVersions, SilentAPIs []string
	// Untraced names the pods whose owners could not be read. NotTraced says why, for the first.
	Untraced  []string
	NotTraced error
	// AddonsUnread says why it is not known whose kube-proxy and CoreDNS run.
	AddonsUnread error

	addons []addon.Addon
}

// Use is an image in a pod or a CronJob.
type Use struct {
	Image, Namespace, Name string
	// ImageID is what the node has resolved the image to. It is empty if that is not known.
	ImageID string
	// Unpulled is true if the node could not get the image.
	Unpulled bool
	// Kubeadm is true if an upgrade of Kubernetes gives the pod its next image.
	Kubeadm bool
	// Causes are the Helm releases behind the pod, the strongest first.
	Causes []operands.Cause
}

// Observe only reads.
func Observe(ctx context.Context, config *rest.Config, c client.Client) (s Inventory, err error) {
	s.Kubeadm, err = kubeadm.Observe(ctx, c)
	if problem, ok := errors.AsType[*report.Problem](err); ok {
		s.NotKubeadm = problem.Message
	} else if err != nil {
		return s, err
	}
	if s.Releases, err = (helm.Client{Config: config}).List(ctx); err != nil {
		return s, err
	}
	clients, err := kubernetes.NewForConfig(config)
	if err != nil {
		return s, err
	}
	if err := s.readAPIs(ctx, clients.DiscoveryClient); err != nil {
		return s, err
	}
	// This asks as an update does. Add-ons that cannot be read count as the cluster's own, whose images stay.
	if s.Kubeadm != nil {
		s.addons, s.AddonsUnread = addon.Observe(ctx, clients)
	}
	var footprints []operands.Release
	for _, r := range s.Releases {
		footprints = append(footprints, r.Footprint)
	}
	index := operands.NewIndex(c, footprints)
	if err := s.readPods(ctx, c, index); err != nil {
		return s, err
	}
	err = s.readCronJobs(ctx, clients, index)
	return s, err
}

func (s *Inventory) readPods(ctx context.Context, c client.Reader, index *operands.Index) error {
	unfinished := client.MatchingFieldsSelector{Selector: fields.ParseSelectorOrDie("status.phase!=Succeeded,status.phase!=Failed")}
	err := kubeclient.Each(ctx, c, &corev1.PodList{}, func(pod *corev1.Pod) error {
		s.add(ctx, index, pod)
		return nil
	}, unfinished)
	if err != nil {
		return fmt.Errorf("list the pods of all namespaces: %w", err)
	}
	return nil
}

// readCronJobs finds the pods that happen not to run just now.
func (s *Inventory) readCronJobs(ctx context.Context, clients kubernetes.Interface, index *operands.Index) error {
	list, err := clients.BatchV1().CronJobs("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list the CronJobs of all namespaces: %w", err)
	}
	for _, job := range list.Items {
		template := job.Spec.JobTemplate.Spec.Template
		pod := corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace, pod.Name = job.Namespace, job.Name
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&job, batchv1.SchemeGroupVersion.WithKind("CronJob"))}
		s.add(ctx, index, &pod)
	}
	return nil
}

func (s *Inventory) add(ctx context.Context, index *operands.Index, pod *corev1.Pod) {
	// The updater's own image is added apart.
	if pod.Namespace == v1.Namespace {
		return
	}
	causes, err := index.Causes(ctx, pod)
	if err != nil {
		s.Untraced, s.NotTraced = append(s.Untraced, pod.Namespace+"/"+pod.Name), cmp.Or(s.NotTraced, err)
	}
	byKubeadm := s.isKubeadms(pod)
	use := func(image string, status corev1.ContainerStatus) {
		waiting := status.State.Waiting
		unpulled := waiting != nil && slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull"}, waiting.Reason)
		// What is no reference cannot run.
		if ref, err := images.Normalize(image); err == nil {
			s.Uses = append(s.Uses, Use{Image: ref, ImageID: status.ImageID, Namespace: pod.Namespace, Name: pod.Name, Unpulled: unpulled, Kubeadm: byKubeadm, Causes: causes})
		}
	}
	spec, statuses := pod.Spec, map[string]corev1.ContainerStatus{}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		statuses[status.Name] = status
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		use(container.Image, statuses[container.Name])
	}
	for _, volume := range spec.Volumes {
		if volume.Image != nil {
			use(volume.Image.Reference, corev1.ContainerStatus{})
		}
	}
}

// isKubeadms goes by the pod, as anything may run one of kubeadm's images: a cluster's own proxy, or a backup of etcd.
func (s *Inventory) isKubeadms(pod *corev1.Pod) bool {
	if s.Kubeadm == nil || pod.Namespace != metav1.NamespaceSystem {
		return false
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind == "Node" {
		return kubeadm.StaticPodLabels.AsSelector().Matches(labels.Set(pod.Labels))
	}
	workload := strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	return slices.ContainsFunc(s.addons, func(a addon.Addon) bool { return a.Name == workload && a.Treatment != addon.LeftAlone })
}

// serverGroups are Kubernetes' own too, though client-go has no types for them.
var serverGroups = []string{"apiextensions.k8s.io", "apiregistration.k8s.io"}

// readAPIs lists, as a chart asks about them, the APIs that were added to the cluster.
func (s *Inventory) readAPIs(ctx context.Context, server discovery.DiscoveryInterfaceWithContext) error {
	_, lists, err := server.ServerGroupsAndResourcesWithContext(ctx)
	found := sets.New[string]()
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		for version := range partial.Groups {
			if isAdded(version.String()) {
				s.SilentAPIs = append(s.SilentAPIs, version.String())
			}
		}
		slices.Sort(s.SilentAPIs)
		found.Insert(s.SilentAPIs...)
	} else if err != nil {
		return fmt.Errorf("list the cluster's APIs: %w", err)
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if isAdded(list.GroupVersion) && !strings.Contains(resource.Name, "/") {
				found.Insert(list.GroupVersion, list.GroupVersion+"/"+resource.Kind)
			}
		}
	}
	s.APIVersions = sets.List(found)
	return nil
}

// isAdded is false for the updater's API too, so that a cluster gives the same list before and after its adoption.
func isAdded(groupVersion string) bool {
	group, _, named := strings.Cut(groupVersion, "/")
	return named && !scheme.Scheme.IsGroupRegistered(group) && !slices.Contains(serverGroups, group) && group != v1.GroupVersion.Group
}
