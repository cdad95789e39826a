package compatibility

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/nodes/repair"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

func (c cluster) configMap(t *testing.T, name string) *corev1.ConfigMap {
	t.Helper()
	cm := &corev1.ConfigMap{}
	c.create(t, name, cm)
	return cm
}

func (c cluster) testRecord(t *testing.T) {
	pinned := c.configMap(t, "record.yaml")
	r, err := record.Load(t.Context(), c)
	ok(t, err)
	wantKept(t, "progress", []byte(pinned.Data["progress"]), r)
	if r.Current != "2.14.1" || r.Floor() != "2.15.0" || !r.UpdatingNodes(v1.StepDraining) {
		t.Errorf("got %+v, want the Kubernetes stage of the hop from 2.14.1 to 2.15.0", r)
	}
}

func (c cluster) testAdmissions(t *testing.T) {
	admitted := types.UID(c.configMap(t, "admitted.yaml").Data["worker-1"])
	view, err := budget.Read(t.Context(), c)
	ok(t, err)
	// This operation has no status yet, so only the ledger tells that it keeps its place.
	view.Operations = []v1.ShturvalNodeOperation{{ObjectMeta: metav1.ObjectMeta{Name: "worker-1", UID: admitted}}}
	next := view.Enter(&v1.ShturvalNodeOperation{ObjectMeta: metav1.ObjectMeta{Name: "worker-2", UID: "next"}})
	if admitted == "" || next.Data["worker-1"] != string(admitted) {
		t.Errorf("the ledger becomes %v, want worker-1 in it", next.Data)
	}
}

func (c cluster) testRepairs(t *testing.T) {
	pinned := c.configMap(t, "repairs.yaml")
	ledger, err := repair.Load(t.Context(), c)
	ok(t, err)
	wantKept(t, "repairs", []byte(pinned.Data["repairs"]), ledger.Content)
}

func (c cluster) testChannel(t *testing.T) {
	pinned := c.configMap(t, "catalog.yaml")
	stored, err := source.ReadStored(t.Context(), c)
	ok(t, err)
	wantKept(t, "map", gunzip(t, pinned.BinaryData["map.json.gz"]), stored.Map)
	for _, version := range []string{"2.14.1", "2.15.0"} {
		stop, _ := stored.Release(version)
		wantKept(t, version, gunzip(t, pinned.BinaryData["release-"+version+".json.gz"]), stop)
	}

	mirror, _ := load(t)
	spec := v1.ShturvalUpdateChannelSpec{Repository: mirror.Location, PlainHTTP: true, Channel: "stable", PublicKeys: []string{string(read(t, "cosign.pub"))}}
	src, err := source.For(t.Context(), c, &v1.ShturvalUpdateChannel{Spec: spec})
	ok(t, err)
	defer src.Close()
	firstOffered, err := src.Store(t.Context(), stored.Map, "2.14.1", nil, time.Now())
	ok(t, err)
	wantKept(t, "firstOffered", []byte(pinned.Data["firstOffered"]), firstOffered)

	c.configMap(t, "revisions.yaml")
	if _, err := src.Peek(t.Context()); err == nil || report.AsOutcome(err).Reason != v1.ReasonMapReplayed {
		t.Errorf("got %v, want revision 2 refused after revision 5", err)
	}
}

func gunzip(t *testing.T, file []byte) []byte {
	t.Helper()
	zip, err := gzip.NewReader(bytes.NewReader(file))
	ok(t, err)
	data, err := io.ReadAll(zip)
	ok(t, err)
	return data
}

func (c cluster) testCordon(t *testing.T, clientset kubernetes.Interface) {
	c.create(t, "node.yaml", &corev1.Node{})
	ok(t, drain.New(clientset, c).Uncordon(t.Context(), "worker-1"))
	node, err := clientset.CoreV1().Nodes().Get(t.Context(), "worker-1", metav1.GetOptions{})
	ok(t, err)
	if text := string(marshal(t, node.Spec)); node.Spec.Unschedulable || strings.Contains(text, "draining") {
		t.Errorf("our cordon is not undone: %s", text)
	}
}

func TestASavedSpecIsGivenBack(t *testing.T) {
	owner := &clusterapi.Owner{Deployment: &clusterv1.MachineDeployment{}}
	decode(t, "machinedeployment.yaml", owner.Deployment)
	savedSpec, _ := owner.SavedSpec()
	wantKept(t, "saved spec", []byte(owner.Deployment.Annotations["update.shturval.dev/cycle"]), savedSpec)
	clusterapi.GiveBack(true)(owner)
	wantKept(t, "MachineDeployment", []byte(`
metadata: {annotations: {update.shturval.dev/cycle: null, cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "9"}}
spec: {rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2, maxUnavailable: 10%}}}}`), owner.Deployment)
}
