//go:build clusterapi

package clusterapi_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/test/clusterapi"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// bareRig is a rig on a sandbox without the updater.
type bareRig struct {
	*clusterapi.Rig
	nodes *sandbox.Sandbox
	t     *testing.T
}

func startBareRig(t *testing.T, opts clusterapi.Options) bareRig {
	t.Parallel()
	s := sandbox.Start(t, sandbox.Options{Bare: true, ControlPlanes: 1})
	return bareRig{Rig: clusterapi.Start(t, s, opts), nodes: s, t: t}
}

func TestRigReplacesMachinesFromAManagementCluster(t *testing.T) {
	r := startBareRig(t, clusterapi.Options{Separate: true})
	r.AddPool("web", 2, clusterapi.PoolOptions{KubeadmBootstrap: true, Zones: []string{"a", "b"}})
	r.awaitNodes("pool=web,topology.kubernetes.io/zone=b", "v1.33.4")

	r.SetFault("web", clusterapi.TemplateSpec{KubeletVersion: "1.33.1"})
	r.must(r.Client.Delete(t.Context(), &r.Machines("web")[0]))
	r.AwaitMachines("web", 2)
	r.awaitNodes("pool=web", "v1.33.1 v1.33.4")

	r.SetFault("web", clusterapi.TemplateSpec{ProvisionError: "no spare IP address"})
	release, victim := r.HoldTeardown(), r.Machines("web")[0]
	r.must(r.Client.Delete(t.Context(), &victim))
	r.awaitCondition("web", clusterv1.MachineDeletingCondition, "Waiting for StubMachine")
	release()
	r.awaitCondition("web", clusterv1.MachineInfrastructureReadyCondition, "no spare IP address")
	r.awaitNodes("pool=web", "v1.33.1")
}

func TestRigShowsFaultsOnMachines(t *testing.T) {
	r := startBareRig(t, clusterapi.Options{})
	r.AddPool("web", 3, clusterapi.PoolOptions{})
	machines := r.Machines("web")
	r.SetMachineReady(machines[0].Name, false)
	r.must(r.nodes.SetDiskPressure(t.Context(), machines[1].Name, true))
	r.must(r.nodes.SetUnreachable(t.Context(), machines[2].Name))
	r.awaitCondition("web", clusterv1.MachineInfrastructureReadyCondition, "status checks")
	r.awaitCondition("web", clusterv1.MachineNodeHealthyCondition, "DiskPressure")
	r.awaitCondition("web", clusterv1.MachineNodeHealthyCondition, "Node.Ready")
}

func TestRigRollsAKubeadmControlPlane(t *testing.T) {
	const hook = clusterv1.PreDrainDeleteHookAnnotationPrefix + "/test"
	r := startBareRig(t, clusterapi.Options{ControlPlane: clusterapi.Kubeadm})
	plane := &controlplanev1.KubeadmControlPlane{}
	r.must(r.Client.Get(t.Context(), clusterapi.Key(clusterapi.ControlPlaneName), plane))
	r.patch(plane, `{"spec": {"version": "v1.34.3", "machineTemplate": {"metadata": {"annotations": {%q: ""}}}}}`, hook)
	r.awaitCondition(clusterapi.ControlPlaneName, clusterv1.MachineDeletingCondition, hook)
	r.patch(&r.Machines(clusterapi.ControlPlaneName)[0], `{"metadata": {"annotations": {%q: null}}}`, hook)
	r.awaitNodes("", "v1.34.3")
	r.eventually("status.versions", func() bool {
		return r.Client.Get(t.Context(), client.ObjectKeyFromObject(plane), plane) == nil &&
			slices.Equal(plane.Status.Versions, []clusterv1.StatusVersion{{Version: "v1.34.3", Replicas: 1}})
	})
	if version, err := r.nodes.Client.Discovery().ServerVersion(); err != nil || version.GitVersion != "v1.34.3" {
		t.Errorf("the API server is on %v (%v), want v1.34.3", version, err)
	}
	r.AddPool("web", 1, clusterapi.PoolOptions{KubeadmBootstrap: true})
	r.awaitNodes("pool=web", "v1.34.3")
}

func (r bareRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r bareRig) patch(object client.Object, format string, args ...any) {
	r.t.Helper()
	r.must(r.Client.Patch(r.t.Context(), object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
}

func (r bareRig) eventually(what string, done func() bool) {
	r.t.Helper()
	if err := wait.PollUntilContextTimeout(r.t.Context(), 200*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		return done(), nil
	}); err != nil {
		r.t.Fatalf("wait for %s: %v", what, err)
	}
}

func (r bareRig) awaitCondition(pool, kind, words string) {
	r.t.Helper()
	r.eventually(kind+" to say "+words, func() bool {
		return slices.ContainsFunc(r.Machines(pool), func(m clusterv1.Machine) bool {
			condition := meta.FindStatusCondition(m.Status.Conditions, kind)
			return condition != nil && strings.Contains(condition.Message, words)
		})
	})
}

// awaitNodes waits for the sorted kubelet versions of the nodes that match selector.
func (r bareRig) awaitNodes(selector, want string) {
	r.t.Helper()
	r.eventually("nodes on "+want, func() bool {
		nodes, err := r.nodes.Client.CoreV1().Nodes().List(r.t.Context(), metav1.ListOptions{LabelSelector: selector})
		var versions []string
		for _, node := range nodes.Items {
			versions = append(versions, node.Status.NodeInfo.KubeletVersion)
		}
		slices.Sort(versions)
		return err == nil && strings.Join(versions, " ") == want
	})
}
