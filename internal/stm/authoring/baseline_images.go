package authoring

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
	"github.com/shturval-updater/shturval-updater/internal/release/kubebinary"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

// image is an entry of the baseline's images, or of a service's.
type image struct {
	Ref, From, For, Next string
	// Where names the namespaces that run an image which no one chart stands for.
	Where string
}

// addImages lists the charts' images too, as a build renders without the cluster and may not find them all.
func (b *baseline) addImages() {
	if pods := b.inventory.Untraced; len(pods) > 0 {
		b.warnf("It is not known which service starts %s: %v. Move their images to that service's.", some(pods), b.inventory.NotTraced)
	}
	if err := b.inventory.AddonsUnread; err != nil {
		b.warnf("The images of kube-proxy and CoreDNS stay in later releases, until you delete them. Could not %v.", err)
	}
	uses := map[string][]Use{}
	for _, s := range b.Services {
		s.shown = sets.New[string]()
		for _, found := range manifestImages(s.Release) {
			// Only the origin can tell whether the others are images, and an entry that is none would fail the build.
			if s.shown.Insert(found.Ref); found.Confidence == images.Certain {
				uses[found.Ref] = nil
			}
		}
	}
	for _, use := range b.inventory.Uses {
		uses[use.Image] = append(uses[use.Image], use)
	}
	for _, ref := range slices.Sorted(maps.Keys(uses)) {
		switch component, tag := b.kubeadmComponent(ref, uses[ref]); {
		case component != "" && b.buildAdds(component, tag):
		case len(uses[ref]) > 0 && !slices.ContainsFunc(uses[ref], func(u Use) bool { return !u.Unpulled }):
			b.warnf("Image %s is left out, as no node could pull it for %s/%s.", ref, uses[ref][0].Namespace, uses[ref][0].Name)
		case component != "":
			b.Images = append(b.Images, image{Ref: ref, For: releasefile.ForKubernetes})
		default:
			b.addImage(ref, uses[ref])
		}
	}
	slices.SortStableFunc(b.Images, func(a, b image) int { return cmp.Compare(a.For, b.For) })
}

// addImage gives an image to each service that starts it unseen, and lists it at the top level for all other uses.
func (b *baseline) addImage(ref string, uses []Use) {
	charts := slices.DeleteFunc(slices.Clone(b.Services), func(s *service) bool { return !s.shown.Has(ref) })
	from := b.runningSource(ref, uses)
	byService, injected := map[*service][]Use{}, false
	for _, use := range uses {
		s, link := b.causeOf(use)
		byService[s] = append(byService[s], use)
		injected = injected || s != nil && link == operands.Own && !s.shown.Has(ref)
	}
	// What is in a chart's own pods without being in the chart, and in others' pods too, is some webhook's sidecar.
	if injected && len(byService) > 1 {
		b.Images = append(b.Images, image{Ref: ref, From: from, Where: namespacesOf(uses, charts)})
		return
	}
	var others []Use
	for s, caused := range byService {
		if s == nil || s.shown.Has(ref) {
			others = append(others, caused...)
		} else {
			s.Images = append(s.Images, image{Ref: ref, From: from, Where: namespacesOf(caused, nil)})
		}
	}
	switch {
	case len(others)+len(charts) == 0:
	case len(charts) == 1 && len(byService[nil]) == 0 && charts[0].owns(ref, others):
		b.Images = append(b.Images, image{Ref: ref, From: from, For: charts[0].Name})
	default:
		shared := image{Ref: ref, From: from, Where: namespacesOf(others, charts)}
		// It would pass for kubeadm's in the next release, and be raised while its pods stay as they are.
		if b.Kubernetes != nil && followsKubernetes(ref, b.Kubernetes.Version) {
			shared.Next = keep
		}
		b.Images = append(b.Images, shared)
	}
}

// causeOf returns the service that chooses a pod's image, if any. Where one chart makes a custom resource and another
// runs its operator, that is the one which shows the image, or else the operator.
func (b *baseline) causeOf(use Use) (chosen *service, link operands.Link) {
	for _, cause := range use.Causes {
		switch i := slices.IndexFunc(b.Services, func(s *service) bool { return s.Release.Name == helm.Name(cause.Release) }); {
		case i < 0:
		case b.Services[i].shown.Has(use.Image):
			return b.Services[i], cause.Link
		case chosen == nil, link == operands.Made && cause.Link == operands.Operated,
			link == cause.Link && !chosen.sharesPublisher(use.Image) && b.Services[i].sharesPublisher(use.Image):
			chosen, link = b.Services[i], cause.Link
		}
	}
	return chosen, link
}

// sharesPublisher tells apart two operators in one namespace.
func (s *service) sharesPublisher(ref string) bool {
	return slices.ContainsFunc(s.shown.UnsortedList(), func(shown string) bool { return publisherOf(shown) == publisherOf(ref) })
}

// kubeadmComponent recognises an image whose version kubeadm chooses for all that run it.
func (b *baseline) kubeadmComponent(ref string, uses []Use) (component, tag string) {
	if b.Kubernetes == nil || len(uses) == 0 || slices.ContainsFunc(uses, func(use Use) bool { return !use.Kubeadm }) {
		return "", ""
	}
	for _, component := range slices.Concat(kubebinary.VersionedImages, []string{"etcd", "coredns"}) {
		name, managed := b.inventory.Kubeadm.Config.Repository(component)
		full, _ := images.Normalize(name)
		if tag, is := strings.CutPrefix(ref, strings.TrimSuffix(full, "latest")); is && managed && full != "" {
			return component, tag
		}
	}
	return "", ""
}

// buildAdds is false for CoreDNS, whose pods ask for "coredns/coredns" until an upgrade renames it, and which is often ahead of kubeadm.
func (b *baseline) buildAdds(component, tag string) bool {
	return component == "etcd" || slices.Contains(kubebinary.VersionedImages, component) && tag == "v"+string(b.Kubernetes.Version)
}

// owns reports whether an image that the service's chart shows goes out of use with that chart. An operator's
// default for a database does not: a custom resource that is not the chart's keeps it.
func (s *service) owns(ref string, uses []Use) bool {
	_, tag := splitImage(ref)
	c := s.Release.Chart.Metadata
	held := slices.ContainsFunc(uses, func(use Use) bool {
		i := slices.IndexFunc(use.Causes, func(cause operands.Cause) bool { return helm.Name(cause.Release) == s.Release.Name })
		return i >= 0 && use.Causes[i].Link == operands.Operated
	})
	return !mentions(s.Release.Values, ref) && (!held || holdsVersion(tag, c.AppVersion) || holdsVersion(tag, c.Version))
}

// mentions finds an image that the administrator has written out in full, as for a sidecar.
func mentions(value any, ref string) bool {
	switch value := value.(type) {
	case values:
		return mentions(slices.Collect(maps.Values(value)), ref)
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return mentions(item, ref) })
	case string:
		full, _ := images.Normalize(value)
		return full == ref || strings.Contains(value, ref)
	}
	return false
}

func namespacesOf(uses []Use, services []*service) string {
	namespaces := sets.New[string]()
	for _, use := range uses {
		namespaces.Insert(use.Namespace)
	}
	for _, s := range services {
		namespaces.Insert(s.Release.Name.Namespace)
	}
	return some(sets.List(namespaces))
}

var dottedNumber = regexp.MustCompile(`\d\.\d`)

// runningSource returns the source that keeps a tag such as "latest" or "16" on the image that runs, or "".
// A build would otherwise pin what the tag names by then, and the first update would install that unasked.
func (b *baseline) runningSource(ref string, uses []Use) string {
	named, err := reference.ParseNormalizedNamed(ref)
	tagged, hasTag := named.(reference.Tagged)
	if err != nil || !hasTag || strings.Contains(ref, "@") || dottedNumber.MatchString(tagged.Tag()) || len(uses) == 0 {
		return ""
	}
	running := sets.New[string]()
	for _, use := range uses {
		// An image that was imported on the node, or pulled under another name, has no digest that its registry would know.
		id, err := reference.ParseNormalizedNamed(strings.TrimPrefix(use.ImageID, "docker-pullable://"))
		if _, hasDigest := id.(reference.Digested); err == nil && hasDigest && id.Name() == named.Name() {
			running.Insert(id.String())
		}
	}
	if running.Len() > 1 {
		b.warnf("Pods run %d different images as %s. A build takes what that tag names then, unless you give its entry one of them as \"from\": %s.", running.Len(), ref, some(sets.List(running)))
		return ""
	}
	source, _ := running.PopAny()
	return source
}
