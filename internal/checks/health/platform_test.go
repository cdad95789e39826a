package health

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func TestHelmReleases(t *testing.T) {
	pending := helm.State{Revision: 2, Pending: true, Status: "pending-upgrade", Began: now.Add(-time.Hour)}
	for _, tt := range []struct {
		name, hop string
		service   service
		want      []string
	}{
		{"deployed", "", service{State: helm.State{Revision: 1}}, nil},
		{"failed", "2.15.0", service{State: helm.State{Revision: 2, Failed: true}}, []string{"HelmFailed: revision 2"}},
		{"stuck", "", service{State: pending}, []string{"HelmReleasePending: pending-upgrade"}},
		{"being installed", "", service{State: helm.State{Revision: 1, Pending: true, Began: now}}, []string{"note HelmReleasePending"}},
		{"pending in a hop", "2.15.0", service{State: pending}, []string{"note HelmReleasePending: 2.15.0 is unfinished"}},
		{"missing", "", service{}, []string{"ServiceMissing"}},
		{"removed by a hop", "2.15.0", service{}, []string{"note ServiceMissing"}},
		{"optional", "", service{optional: true}, nil},
		{"Argo CD's", "", service{State: helm.State{Manager: "Argo CD"}}, []string{"note ManagedByGitOps"}},
		{"unread is not missing", "", service{State: helm.State{Err: errors.New("forbidden")}}, nil},
	} {
		t.Run(tt.name, func(t *testing.T) { expect(t, platform{hop: tt.hop}.judgeRelease(tt.service, now), tt.want...) })
	}
}

func TestVersionDrift(t *testing.T) {
	for _, tt := range []struct {
		name, kubelet, scheduler, chart, hop, manager string
		want                                          []string
	}{
		{"none", "v1.33.4", "1.33.4", "2.0.0", "", "", nil},
		{"a distribution's suffix", "v1.33.4-vendor.1+abc", "1.33.4+abc", "2.0.0", "", "", nil},
		{"behind", "v1.32.9", "1.33.3", "1.9.0", "", "", []string{"ControlPlaneDrift: kube-scheduler is on 1.33.3", "KubeletDrift: stm node update", "ChartDrift: upgrade it"}},
		{"ahead", "v1.34.0", "1.33.4", "2.1.0", "", "", []string{"KubeletDrift: lowered", "ChartDrift: lowered"}},
		{"in a hop", "v1.34.0", "1.34.0", "2.1.0", "2.15.0", "", []string{"note ControlPlaneDrift", "note KubeletDrift", "note ChartDrift"}},
		{"Flux's", "v1.33.4", "1.33.4", "1.9.0", "", "Flux", []string{"note ChartDrift: Flux manages it"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s, plane := testSnapshot(), controlPlane("a")
			plane.Pods["kube-scheduler"] = kubeadm.StaticPod{Version: version.MustParseSemantic(tt.scheduler)}
			s.cluster, s.nodes = &kubeadm.Cluster{Nodes: []kubeadm.Node{plane}}, []*corev1.Node{new(node("a", "True"))}
			s.nodes[0].Status.NodeInfo.KubeletVersion = tt.kubelet
			s.platform = platform{Release: versionmap.Release{Version: "2.14.0", Kubernetes: "1.33.4"}, hop: tt.hop,
				services: []service{{wanted: "2.0.0", State: helm.State{Revision: 1, ChartVersion: tt.chart, Manager: tt.manager}}}}
			expect(t, s.checkVersions(t.Context()), tt.want...)
		})
	}
}

func TestChannel(t *testing.T) {
	fine := report.Ready(v1.ReasonUpToDate, "")
	for _, tt := range []struct {
		name    string
		outcome report.Outcome
		overdue time.Duration
		release versionmap.Release
		want    []string
	}{
		{"polling", fine, time.Minute, versionmap.Release{SupportedUntil: "2028-01-01"}, nil},
		{"overdue", fine, time.Hour, versionmap.Release{}, []string{"SyncOverdue"}},
		{"unreachable", report.Working(v1.ReasonRegistryUnreachable, "no answer"), 0, versionmap.Release{}, []string{"RegistryUnreachable: no answer"}},
		{"not transferred", report.Stalled(v1.ReasonReleaseMissing, ""), 0, versionmap.Release{}, []string{"note ReleaseMissing"}},
		{"last day of support", fine, 0, versionmap.Release{SupportedUntil: "2027-03-01"}, []string{"note SupportEnding"}},
		{"out of support", fine, 0, versionmap.Release{SupportedUntil: "2027-02-28"}, []string{"SupportEnded"}},
		{"withdrawn", fine, 0, versionmap.Release{Withdrawn: "loses rules"}, []string{"ReleaseWithdrawn: loses rules"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := testSnapshot()
			s.platform.Release, s.channel.Status.NextSyncTime = tt.release, new(ago(tt.overdue))
			tt.outcome.Set(&s.channel.Status.Conditions, 1, metav1.NewTime(now))
			expect(t, s.checkChannel(t.Context()), tt.want...)
		})
	}
}
