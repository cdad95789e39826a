package health

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

const aheadRemedy = "update the platform to a release that has caught up, as nothing is ever lowered"

func (s *snapshot) checkVersions(context.Context) report.Findings {
	p := s.platform
	found := slices.Concat(unknown(VersionDrift, p.noEntry, p.noServices), p.unread(VersionDrift))
	if wanted, err := version.ParseGeneric(p.Kubernetes); err == nil {
		found = slices.Concat(found, s.judgeControlPlaneVersions(wanted), s.judgeKubelets(wanted))
	}
	for _, service := range p.services {
		found = append(found, p.judgeChart(service)...)
	}
	return p.duringHop(found)
}

func (s *snapshot) judgeControlPlaneVersions(wanted *version.Version) report.Findings {
	nodes, found := s.controlPlanes(VersionDrift)
	for _, node := range nodes {
		i := slices.IndexFunc(kubeadm.Components, func(component string) bool { return differs(node.Pods[component].Version, wanted) })
		if i >= 0 {
			component := kubeadm.Components[i]
			has := node.Pods[component].Version
			found.Add(VersionDrift, "ControlPlaneDrift", "Control plane "+node.Name, s.platform.drift(component, has.String(), wanted.String()),
				remedyFor(has, wanted, "upgrade it with kubeadm, or start the next update"))
		}
	}
	return found
}

func (s *snapshot) judgeKubelets(wanted *version.Version) (found report.Findings) {
	if s.nodesErr != nil {
		found.Unread("Nodes", s.nodesErr, VersionDrift)
	}
	for i := range s.nodes {
		if node := kubeadm.Describe(s.nodes[i]); differs(node.Kubelet, wanted) {
			found.Add(VersionDrift, "KubeletDrift", "Node "+node.Name, s.platform.drift("kubelet", node.Kubelet.String(), wanted.String()),
				remedyFor(node.Kubelet, wanted, "run: stm node update "+node.Name+"; or replace the node"))
		}
	}
	return found
}

// differs passes over a distribution's suffix, and a version that is not known.
func differs(has, wanted *version.Version) bool {
	return has != nil && !slices.Equal(has.Components(), wanted.Components())
}

func remedyFor(has, wanted *version.Version, behind string) string {
	if has.GreaterThan(wanted) {
		return aheadRemedy
	}
	return behind
}

func (p platform) judgeChart(s service) (found report.Findings) {
	if s.Revision == 0 || s.wanted == "" || s.ChartVersion == s.wanted {
		return nil
	}
	ahead, remedy := versionmap.Older(s.wanted, s.ChartVersion), "upgrade it to that chart, or start the next update"
	if ahead {
		remedy = aheadRemedy
	}
	found.Add(VersionDrift, "ChartDrift", s.object(), p.drift("chart", s.ChartVersion, s.wanted), remedy)
	switch {
	case s.Manager != "":
		return excuse(found, s.Manager+" manages it")
	case s.updater && ahead:
		return excuse(found, "the updater may be ahead")
	}
	return found
}

func (p platform) drift(part, has, wanted string) string {
	return fmt.Sprintf("its %s is on %s, and release %s has %s", part, has, p.Version, wanted)
}
