package localvolume

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

func TestFind(t *testing.T) {
	c, err := client.New(sandbox.StartAPIServer(t).Config, client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	create := func(o client.Object, name, text string) {
		t.Helper()
		if err := yaml.UnmarshalStrict([]byte(text), o); err != nil {
			t.Fatal(err)
		}
		o.SetName(name)
		if err := c.Create(t.Context(), o); err != nil {
			t.Fatal(err)
		}
	}
	node := func(name string, ready bool) Node {
		return Node{Name: name, Ready: ready, Labels: map[string]string{
			corev1.LabelHostname: "host-" + name, corev1.LabelTopologyZone: "zone-" + name, "openebs.io/nodeid": "id-" + name, "example.com/home": name,
		}}
	}
	nodes := []Node{node("a", true), node("b", true), node("down", false), node("dead", false)}
	on := func(key, values string) string {
		return fmt.Sprintf(", nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}", key, values)
	}
	const local, csi, hostPath, deleted = "local: {path: /data}", "csi: {driver: example.com, volumeHandle: x}", "hostPath: {path: /data}", ", persistentVolumeReclaimPolicy: Delete"
	onA := on(corev1.LabelHostname, "host-a")
	tests := map[string]struct {
		spec  string
		phase corev1.PersistentVolumePhase
		want  string
	}{
		"local":                  {local + onA, corev1.VolumeBound, "a"},
		"local-by-any-label":     {local + on(corev1.LabelTopologyZone, "zone-b"), corev1.VolumeBound, "b"},
		"local-path":             {hostPath + ", nodeAffinity: {required: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [b]}]}]}}", corev1.VolumeBound, "b"},
		"host-path-with-a-pod":   {hostPath, corev1.VolumeBound, "b"},
		"local-of-several-nodes": {local + on(corev1.LabelHostname, "host-a, host-b"), corev1.VolumeBound, "b"},
		"host-path-unused":       {hostPath, corev1.VolumeBound, ""},
		"driver-of-a-node":       {csi + on("openebs.io/nodeid", "id-a"), corev1.VolumeBound, "a"},
		"driver-by-name":         {csi + on("example.com/home", "a"), corev1.VolumeBound, "a"},
		"on-a-node-that-is-down": {local + on(corev1.LabelHostname, "host-down"), corev1.VolumeBound, "down"},
		"zone-of-one-node":       {csi + on(corev1.LabelTopologyZone, "zone-a"), corev1.VolumeBound, ""},
		"network":                {csi, corev1.VolumeBound, ""},
		"two-copies":             {csi + on(corev1.LabelHostname, "host-a, host-b"), corev1.VolumeBound, ""},
		"other-copy-is-down":     {csi + on(corev1.LabelHostname, "host-a, host-down"), corev1.VolumeBound, "a"},
		"other-copy-is-gone":     {csi + on(corev1.LabelHostname, "host-a, host-gone"), corev1.VolumeBound, "a"},
		"both-copies-are-down":   {csi + on(corev1.LabelHostname, "host-dead, host-down"), corev1.VolumeBound, "dead down"},
		"never-claimed":          {local + onA, corev1.VolumeAvailable, ""},
		"retained":               {local + onA, corev1.VolumeReleased, "a"},
		"to-be-deleted":          {local + onA + deleted, corev1.VolumeReleased, ""},
		"deleted-with-claim":     {local + onA + deleted, corev1.VolumeBound, "a"},
		"ephemeral":              {local + onA + deleted, corev1.VolumeBound, ""},
	}
	for name, tt := range tests {
		v, claim := &corev1.PersistentVolume{}, ", claimRef: {namespace: default, name: "+name+"}"
		if tt.phase == corev1.VolumeAvailable {
			claim = ""
		}
		create(v, name, "spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, "+tt.spec+claim+"}")
		v.Status.Phase = tt.phase
		if err := c.Status().Update(t.Context(), v); err != nil {
			t.Fatal(err)
		}
	}
	inDefault := metav1.ObjectMeta{Namespace: "default"}
	create(&corev1.ServiceAccount{ObjectMeta: inDefault}, "default", "{}")
	create(&corev1.Pod{ObjectMeta: inDefault}, "writer",
		"spec: {nodeName: b, containers: [{name: c, image: c}], volumes: [{name: v, persistentVolumeClaim: {claimName: host-path-with-a-pod}},"+
			"{name: w, persistentVolumeClaim: {claimName: local-of-several-nodes}}]}")
	create(&corev1.PersistentVolumeClaim{ObjectMeta: inDefault}, "ephemeral",
		"{metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: writer, uid: u, controller: true}]}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")

	pod := func(name, dir, mount, place string) string {
		return fmt.Sprintf(`{metadata: {labels: {app: %s}}, spec: {%s volumes: [{name: v, hostPath: {path: %s}}],
  containers: [{name: c, image: c, volumeMounts: [{name: v, mountPath: /v, %s}]}]}}`, name, place, dir, mount)
	}
	workload := func(o client.Object, name, dir, mount, place, runsOn string) {
		o.SetNamespace("default")
		create(o, name, fmt.Sprintf("spec: {selector: {matchLabels: {app: %s}}, template: %s}", name, pod(name, dir, mount, place)))
		if runsOn != "" {
			create(&corev1.Pod{ObjectMeta: inDefault}, name, pod(name, dir, mount, "nodeName: "+runsOn+","))
		}
	}
	const pinned = "nodeSelector: {kubernetes.io/hostname: host-a},"
	workload(&appsv1.Deployment{}, "pinned", "/srv/db/", "", pinned, "")
	workload(&appsv1.Deployment{}, "named", "/library", "", "nodeName: down,", "down")
	workload(&appsv1.Deployment{}, "free", "/wiki", "", "", "dead")
	workload(&appsv1.Deployment{}, "reader", "/srv/www", "readOnly: true", pinned, "a")
	workload(&appsv1.Deployment{}, "clock", "/etc/localtime", "", pinned, "a")
	workload(&appsv1.StatefulSet{}, "search", "/index", "", "", "b")

	found, err := Find(t.Context(), c, nodes)
	if err != nil {
		t.Fatal(err)
	}
	for name, tt := range tests {
		holders := slices.DeleteFunc(slices.Sorted(maps.Keys(found)), func(node string) bool {
			return !slices.Contains(found[node], fmt.Sprintf("PersistentVolume %s (claim default/%[1]s)", name))
		})
		if got := strings.Join(holders, " "); got != tt.want {
			t.Errorf("%s: the last copy is on %q, want %q", name, got, tt.want)
		}
	}
	for node := range found {
		found[node] = slices.DeleteFunc(found[node], func(volume string) bool { return !strings.HasPrefix(volume, "hostPath") })
	}
	const want = "map[a:[hostPath /srv/db (Deployment default/pinned)] b:[hostPath /index (StatefulSet default/search)] " +
		"dead:[hostPath /wiki (Deployment default/free)] down:[hostPath /library (Deployment default/named)]]"
	if got := fmt.Sprint(found); got != want {
		t.Errorf("the data without a PersistentVolume is %s, want %s", got, want)
	}
}
