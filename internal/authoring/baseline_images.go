package authoring

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/helm"
	"github.com/shturval-updater/shturval-updater/internal/images"
	"github.com/shturval-updater/shturval-updater/internal/kubeprogram"
	"github.com/shturval-updater/shturval-updater/internal/releasefile"
)

// image is an entry of the baseline's images.
type image struct {
	Ref, For string
	// Where names the namespaces that run an image which is for no one service.
	Where string
}

// addImages lists the charts' images too, as a build renders without the cluster and may not find them all.
func (b *baseline) addImages() {
	uses, charts := map[string][]Use{}, map[string][]*service{}
	for _, s := range b.Services {
		for _, ref := range manifestImages(s.Release) {
			uses[ref], charts[ref] = nil, append(charts[ref], s)
		}
	}
	for _, use := range b.survey.Uses {
		uses[use.Image] = append(uses[use.Image], use)
	}
	for _, ref := range slices.Sorted(maps.Keys(uses)) {
		switch component, tag := b.kubeadmComponent(ref); {
		case component != "" && b.buildAdds(component, tag):
		case len(uses[ref]) > 0 && !slices.ContainsFunc(uses[ref], func(u Use) bool { return !u.Unpulled }):
			b.warnf("Image %s is left out, as no node could pull it for %s/%s.", ref, uses[ref][0].Namespace, uses[ref][0].Name)
		case component != "":
			b.Images = append(b.Images, image{Ref: ref, For: releasefile.ForKubernetes})
		case len(charts[ref]) == 1 && charts[ref][0].owns(ref, uses[ref]):
			b.Images = append(b.Images, image{Ref: ref, For: charts[ref][0].Name})
		default:
			b.Images = append(b.Images, image{Ref: ref, Where: namespacesOf(uses[ref], charts[ref])})
		}
	}
	slices.SortStableFunc(b.Images, func(a, b image) int { return cmp.Compare(a.For, b.For) })
}

// kubeadmComponent recognises an image whose version kubeadm chooses.
func (b *baseline) kubeadmComponent(ref string) (component, tag string) {
	if b.Kubernetes == nil {
		return "", ""
	}
	for _, component := range slices.Concat(kubeprogram.VersionedImages, []string{"etcd", "coredns"}) {
		name, managed := b.survey.Kubeadm.Config.Repository(component)
		full, _ := images.Normalize(name)
		if tag, is := strings.CutPrefix(ref, strings.TrimSuffix(full, "latest")); is && managed && full != "" {
			return component, tag
		}
	}
	return "", ""
}

// buildAdds is false for CoreDNS, whose pods ask for "coredns/coredns" until an upgrade renames it, and which is often ahead of kubeadm.
func (b *baseline) buildAdds(component, tag string) bool {
	return component == "etcd" || slices.Contains(kubeprogram.VersionedImages, component) && tag == "v"+string(b.Kubernetes.Version)
}

// owns reports whether an image goes out of use with the service's present chart.
func (s *service) owns(ref string, uses []Use) bool {
	return !mentions(s.Release.Values, ref) && !slices.ContainsFunc(uses, func(use Use) bool {
		return !slices.ContainsFunc(s.Release.Workloads, func(w helm.Workload) bool {
			return use.Namespace == w.Namespace && strings.HasPrefix(use.Name+"-", w.Name+"-")
		})
	})
}

// mentions finds an image that the administrator has written out in full, as for a sidecar.
func mentions(value any, ref string) bool {
	switch value := value.(type) {
	case values:
		return mentions(slices.Collect(maps.Values(value)), ref)
	case []any:
		return slices.ContainsFunc(value, func(member any) bool { return mentions(member, ref) })
	case string:
		full, _ := images.Normalize(value)
		return full == ref
	}
	return false
}

func namespacesOf(uses []Use, services []*service) string {
	var namespaces []string
	for _, use := range uses {
		namespaces = append(namespaces, use.Namespace)
	}
	for _, s := range services {
		namespaces = append(namespaces, s.Release.Name.Namespace)
	}
	slices.Sort(namespaces)
	return some(slices.Compact(namespaces))
}
