package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/checks/hostcheck"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/removedapi"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

const kubeadmConfig = "ConfigMap kube-system/kubeadm-config"

// kubernetesOf is nil for a release that leaves Kubernetes alone. Of one that cannot be read, the map tells the version.
func kubernetesOf(stop Stop) *bundle.Kubernetes {
	if stop.Release != nil {
		return stop.Release.Kubernetes
	} else if stop.Kubernetes != "" {
		return &bundle.Kubernetes{Version: stop.Kubernetes}
	}
	return nil
}

// observe walks the cluster along the route.
func (s *snapshot) observe(ctx context.Context) (found report.Findings) {
	var err error
	if s.platform, err = kubeadm.Platforms(ctx, s.Client); err != nil {
		found.Unread("Nodes", err, v1.CheckPlatforms, v1.CheckChartImages)
	}
	stops := slices.DeleteFunc(slices.Clone(s.Stops), func(stop Stop) bool { return kubernetesOf(stop) == nil })
	if len(stops) == 0 {
		return found
	}
	var route []*bundle.Kubernetes
	for _, stop := range stops {
		route = append(route, kubernetesOf(stop))
	}
	var legs []kubeadm.Leg
	view, viewErr := budget.Read(ctx, s.Client)
	if viewErr == nil {
		s.view, s.rolling = view, cycle.Rolling(view.Budget(nil))
	}
	cluster, err := kubeadm.Observe(ctx, s.Client)
	if err == nil {
		cluster.MarkReplaced(s.rolling.Nodes())
		legs, err = cluster.Walk(route)
	}
	unseen := append([]v1.CheckName{v1.CheckPlatforms, v1.CheckRemovedAPIs}, ofNodes...)
	if problem, ok := errors.AsType[*report.Problem](err); ok {
		addProblem(&found, v1.CheckVersionSkew, "The cluster", problem)
		for _, check := range unseen {
			found.Unknown(check, "The cluster", "its kubeadm configuration is not known")
		}
	} else if err != nil {
		found.Unread("The cluster", err, unseen...)
	}
	s.legs = map[string]kubeadm.Leg{}
	for i, leg := range legs {
		if leg.Left() > 0 {
			s.legs[stops[i].Version] = leg
		}
	}
	if len(s.legs) > 0 && viewErr != nil {
		found.Unread("The pools", viewErr, v1.CheckDrains, v1.CheckNodesReady, v1.CheckMachines)
	}
	return found
}

// walk returns the legs in their order.
func (s *snapshot) walk() (legs []kubeadm.Leg) {
	for _, stop := range s.Stops {
		if leg, changes := s.legs[stop.Version]; changes {
			legs = append(legs, leg)
		}
	}
	return legs
}

// changed returns the nodes that any leg works on, as they are now.
func (s *snapshot) changed() []kubeadm.Node {
	legs := s.walk()
	if len(legs) == 0 {
		return nil
	}
	whole := kubeadm.Rollout{Cluster: legs[0].Cluster, Target: legs[len(legs)-1].Target}
	for _, leg := range legs {
		whole.Host = whole.Host.With(leg.Host)
	}
	return slices.DeleteFunc(whole.Pending(), func(n kubeadm.Node) bool { return s.only != "" && n.Name != s.only })
}

// inPlace is changed, less the nodes that are replaced, as nothing runs on their hosts.
func (s *snapshot) inPlace() []kubeadm.Node {
	return slices.DeleteFunc(s.changed(), func(n kubeadm.Node) bool { return n.Replaced })
}

func (s *snapshot) checkNodes(context.Context) report.Findings {
	legs := s.walk()
	replaced := s.rolling.Nodes()
	found := slices.DeleteFunc(kubeadm.Check(legs), func(f report.Finding) bool {
		return f.Check == v1.CheckPlatforms && slices.Contains(replaced, strings.TrimPrefix(f.Object, "Node "))
	})
	// A hop that has begun may have left a node down itself, and going on is what fixes that. It waits for the others by itself.
	for i, f := range found {
		if s.From.Floor == s.Stops[0].Version && (f.Check == v1.CheckNodesReady || f.Check == v1.CheckControlPlaneReady) {
			found[i].Harmless, found[i].Message = true, f.Message+", which may hold the update up"
		}
	}
	if len(legs) == 0 {
		return found
	}
	upgradesControlPlane := slices.ContainsFunc(legs, func(l kubeadm.Leg) bool { controlPlanes, _ := l.Order(); return len(controlPlanes) > 0 })
	if legs[0].Config.Etcd.External != nil && upgradesControlPlane {
		found.Add(v1.CheckEtcdSnapshot, v1.ReasonExternalEtcd, kubeadmConfig, "etcd is external, so the updater cannot save a snapshot of it",
			"save one yourself, and waive this check")
	} else if upgradesControlPlane && slices.ContainsFunc(legs[0].Nodes, clusterapi.UnderControlPlane) {
		found.Add(v1.CheckEtcdSnapshot, v1.ReasonSnapshotWouldBeLost, "The control plane", "its machines are replaced, and a snapshot on their disks would go with them",
			"save one elsewhere, and waive this check")
	}
	mirror, _ := registry.ParseLocation(s.Channel.Repository) // With a bad one there is no route.
	for _, setting := range legs[0].Config.Repositories() {
		if at := strings.TrimSuffix(setting.Repository, "/"); at != mirror.String() && at != strings.TrimSuffix(s.Update.Spec.Kubeadm.MirroredAs, "/") {
			found.Add(v1.CheckImageRepository, v1.ReasonImageRepositoryWrong, kubeadmConfig,
				fmt.Sprintf("its %s is %s, and the release's images are in %s", setting.Field, at, mirror),
				fmt.Sprintf("set it to %s or, if the nodes get the same images from %s, set the update's spec.kubeadm.mirroredAs to that", mirror, at))
		}
	}
	return found
}

// checkNodePods asks admission about a node pod, in a dry run.
func (s *snapshot) checkNodePods(ctx context.Context) (found report.Findings) {
	legs := s.walk()
	nodes := s.inPlace()
	if len(nodes) == 0 {
		return nil
	}
	object := "Namespace " + v1.Namespace
	template := nodepod.Template{Image: s.Updater.Image, Channel: s.Channel, Settings: s.Update.Spec.Kubeadm, Kubernetes: legs[0].Kubernetes, Rollout: legs[0].Rollout}
	pod, err := template.Pod(hosttask.Prepare, nodes[0], "preflight")
	if err != nil || s.Updater.Image == "" {
		found.Unknown(v1.CheckNodePods, object, "the pod that would update a node is not known")
		return found
	}
	allowed, err := s.mayPods(ctx, "create")
	if err == nil && !allowed {
		found.Unknown(v1.CheckNodePods, object, "you may not create pods there, so admission cannot be asked about one")
		return found
	} else if err == nil {
		err = nodepod.Create(ctx, s.Client, pod, s.Update, client.DryRunAll)
	}
	addError(&found, v1.CheckNodePods, object, err)
	return found
}

func (s *snapshot) checkHosts(ctx context.Context) report.Findings {
	settings := s.Update.Spec.Kubeadm
	in := hostcheck.Input{
		Client: s.Clientset, Nodes: s.inPlace(), Etcd: map[string]string{},
		PatchesDir: settings.PatchesDir, IgnorePreflightErrors: settings.IgnorePreflightErrors,
	}
	for _, leg := range s.walk() {
		in.Kubernetes = append(in.Kubernetes, leg.Kubernetes.Version)
		if i := slices.IndexFunc(leg.Kubernetes.Images, func(image bundle.Image) bool { return image.Path == "etcd" }); i >= 0 {
			in.Etcd[leg.Kubernetes.Version] = leg.Kubernetes.Images[i].Tag
		}
	}
	return hostcheck.Run(ctx, in)
}

func (s *snapshot) checkClients(ctx context.Context) report.Findings {
	legs := s.walk()
	if len(legs) == 0 {
		return nil
	}
	return removedapi.InUse(ctx, s.Config, legs[len(legs)-1].Kubernetes.Version)
}
