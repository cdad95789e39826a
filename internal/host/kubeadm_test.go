package host

import (
	"slices"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/release/addon"
)

func TestKubeadmArgs(t *testing.T) {
	for want, task := range map[string]hosttask.Task{
		"upgrade apply v1.34.3 --yes":                                    {Action: hosttask.ControlPlane, Version: "1.34.3", First: true},
		"upgrade apply v1.36.0-rc.1 --yes --allow-experimental-upgrades": {Action: hosttask.ControlPlane, Version: "1.36.0-rc.1", First: true},
		"upgrade node": {Action: hosttask.ControlPlane, Version: "1.34.3"},
		"upgrade node --skip-phases=control-plane,post-upgrade": {Action: hosttask.Kubelet, Version: "1.35.0"},
		"upgrade node --skip-phases=control-plane":              {Action: hosttask.Kubelet, Version: "1.34.3", First: true},
	} {
		if got := kubeadmArgs(task, nil); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("kubeadmArgs() = %q, want %s", got, want)
		}
		task.PatchesDir, task.IgnorePreflightErrors = "/my patches", []string{"Swap", "Mem"}
		if got, want := kubeadmArgs(task, nil), append(strings.Fields(want), "--patches=/my patches", "--ignore-preflight-errors=Swap,Mem"); !slices.Equal(got, want) {
			t.Errorf("kubeadmArgs() = %q, want %q", got, want)
		}
	}
}

func TestKubeadmIsKeptFromAddonsThatAreNotItsOwn(t *testing.T) {
	const node, dnsChecks = "upgrade node ", "CoreDNSUnsupportedPlugins,CoreDNSMigration"
	images := []hosttask.Image{{Ref: "mirror:5000/kube-proxy:v1"}, {Ref: "mirror:5000/coredns:v1"}}
	proxy, dns := addon.Addon{Name: addon.KubeProxy, Treatment: addon.ImageOnly}, addon.Addon{Name: addon.CoreDNS, Treatment: addon.LeftAlone}
	for _, tt := range []struct {
		task  hosttask.Task
		addon addon.Addon
		want  string
	}{
		{hosttask.Task{}, addon.Addon{Name: addon.CoreDNS}, node},
		{hosttask.Task{Images: images}, proxy, node + "--skip-phases=addon/kube-proxy"},
		{hosttask.Task{Images: images, IgnorePreflightErrors: []string{"Swap"}}, dns, node + "--skip-phases=addon/coredns --ignore-preflight-errors=Swap," + dnsChecks},
		{hosttask.Task{Images: images, IgnorePreflightErrors: []string{"All"}}, dns, node + "--skip-phases=addon/coredns --ignore-preflight-errors=All"},
		{hosttask.Task{}, dns, node + "--skip-phases=addon/coredns --ignore-preflight-errors=" + dnsChecks + ",ImagePull"},
		{hosttask.Task{}, addon.Addon{Name: addon.CoreDNS, Treatment: addon.LeftAlone, Disabled: true}, node + "--skip-phases=addon/coredns --ignore-preflight-errors=" + dnsChecks},
	} {
		if got := kubeadmArgs(tt.task, []addon.Addon{tt.addon}); !slices.Equal(got, strings.Fields(tt.want)) {
			t.Errorf("got %q, want %s", got, tt.want)
		}
	}
}
