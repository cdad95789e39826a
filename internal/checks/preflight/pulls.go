package preflight

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/checks/pullcheck"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// checkPulls comes after the other checks, whose findings tell whether the update is about to start.
func (s *snapshot) checkPulls(ctx context.Context, others report.Findings) (found report.Findings) {
	const object = "The nodes"
	image := s.pullImage()
	if why := s.whyNoPulls(image); why != "" {
		found.Unknown(v1.CheckNodesPull, object, "their pulls are not tried, as "+why)
		return found
	}
	allowed, err := s.mayPods(ctx, "create", "get", "delete")
	if err == nil && !allowed {
		found.Unknown(v1.CheckNodesPull, object, "their pulls are not tried, as you may not create, read and delete pods in namespace "+v1.Namespace)
		return found
	}
	view := s.view
	if err == nil && view == nil {
		view, err = budget.Read(ctx, s.Client)
	}
	if err != nil {
		found.Unread(object, err, v1.CheckNodesPull)
		return found
	}
	rest := &Plan{Target: Version{Version: s.Target}}
	rest.judge(others, nil, s.Update.Spec)
	names, unknown := s.ownNames(ctx)
	unknown = append(unknown, s.newMachines(names)...)
	return slices.Concat(s.Pulls(ctx, pullcheck.Request{
		Image: image, Names: names, Redirector: s.redirector(), Nodes: s.pullers(view, pullsEarly(s.Stops[0].Release, s.changes[s.Stops[0].Version])), Owner: s.Update, Blocked: rest.Blocker() != nil,
	}), unknown)
}

// OwnNames returns the images of a release that its services will pull under their original names.
func OwnNames(release *bundle.Release, changes []helm.Change) []bundle.Image {
	return slices.DeleteFunc(slices.Clone(release.Images), func(image bundle.Image) bool {
		return !slices.ContainsFunc(changes, func(c helm.Change) bool { return slices.Contains(c.OwnNames, image.Ref) })
	})
}

// ownNames covers the whole route, so that a node that fails its last hop is known before the first.
func (s *snapshot) ownNames(ctx context.Context) (names pullcheck.Names, found report.Findings) {
	if s.Mirror == nil {
		found.Unknown(v1.CheckNodesPull, "The nodes", "no pull under an image's original name is tried, as the mirror cannot be read from here")
		return nil, found
	}
	var images []bundle.Image
	for _, stop := range s.readable() {
		images = append(images, OwnNames(stop.Release, s.changes[stop.Version])...)
	}
	return pullcheck.ChooseNames(ctx, s.Mirror, images), nil
}

// newMachines says what cannot be tried yet. That also has the update prove every name on them.
func (s *snapshot) newMachines(names pullcheck.Names) (found report.Findings) {
	if len(names) > 0 && slices.ContainsFunc(s.changed(), func(n kubeadm.Node) bool { return n.Replaced }) {
		found.Unknown(v1.CheckNodesPull, "The new machines", fmt.Sprintf("services will pull from %s there, which is tried only once they have joined; "+
			"give their templates these redirects (stm mirror config writes the files)", report.Names(slices.Sorted(maps.Keys(names)))))
		found[0].Undecided = true
	}
	return found
}

// pullsEarly is true if a service pulls under an original name before Kubernetes is updated, and so on the machines that are then replaced.
func pullsEarly(release *bundle.Release, changes []helm.Change) bool {
	return release != nil && slices.ContainsFunc(changes, func(c helm.Change) bool {
		early := func(s bundle.Service) bool { return s.Name == c.Service && s.BeforeKubernetes }
		return len(c.OwnNames) > 0 && (release.NodeConfig != nil && release.NodeConfig.Name == c.Service || slices.ContainsFunc(release.Services, early))
	})
}

// redirector never names the next updater's image, as a plan must not run a release on the hosts that nobody has asked for yet.
func (s *snapshot) redirector() pullcheck.Redirector {
	const firstWithRedirects = "0.2.0"
	by := pullcheck.Redirector{Channel: s.Channel}
	if s.Updater.Version != "" && !versionmap.Older(s.Updater.Version, firstWithRedirects) {
		by.Image = s.Updater.Image
		return by
	}
	by.Coming = s.Updater.Version == "" || slices.ContainsFunc(s.readable(), func(stop Stop) bool {
		own := stop.Release.Updater
		return own != nil && own.Chart != nil && !versionmap.Older(own.Chart.Version, firstWithRedirects)
	})
	return by
}

func (s *snapshot) whyNoPulls(image string) string {
	switch {
	case s.Update.Spec.Waives(v1.CheckNodesPull, s.Target):
		return "this check is waived"
	case s.Pulls == nil:
		return "that takes a pod on each; stm update plan does it, and so does the updater before it starts"
	case slices.ContainsFunc(s.found, func(f report.Finding) bool { return f.Reason != v1.ReasonCheckUnknown }):
		return "the mirror must first have the route"
	case image == "":
		return "no image of the updater is known to be in the mirror"
	}
	return ""
}

// pullImage prefers the next updater's image. The nodes have yet to get its layers, and the running one may have been pruned.
func (s *snapshot) pullImage() string {
	if next := s.Stops[0].Release; next != nil && s.Mirror != nil {
		if image, has := helm.UpdaterImage(next); has {
			return s.Mirror.Reference(image.Artifact)
		}
	}
	if mirror, err := registry.ParseLocation(s.Channel.Repository); err == nil && strings.HasPrefix(s.Updater.Image, mirror.String()+"/") {
		return s.Updater.Image
	}
	return ""
}

// pullers leaves out the nodes that can run no pod of ours, and those that are replaced before a service needs them.
func (s *snapshot) pullers(view *budget.View, early bool) []kubeadm.Node {
	leaving := map[string]bool{}
	if leg, changes := s.legs[s.Stops[0].Version]; changes && !early {
		for _, n := range leg.Pending() {
			leaving[n.Name] = n.Replaced
		}
	}
	for _, op := range view.Operations {
		leaving[op.Name] = leaving[op.Name] || op.Spec.Reason == v1.OperationReplace || op.Spec.Reason == v1.OperationRepair
	}
	return slices.DeleteFunc(slices.Clone(view.Nodes), func(n kubeadm.Node) bool {
		return !n.Ready || !strings.HasPrefix(n.Platform, "linux/") || leaving[n.Name]
	})
}

// mayPods asks about the user's permissions in our namespace.
func (s *snapshot) mayPods(ctx context.Context, verbs ...string) (bool, error) {
	for _, verb := range verbs {
		review, err := s.Clientset.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: v1.Namespace, Verb: verb, Resource: "pods"}},
		}, metav1.CreateOptions{})
		if err != nil || !review.Status.Allowed {
			return false, err
		}
	}
	return true, nil
}
