package kubeadm

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func apiServer(node, image string) corev1.Pod {
	const component = "kube-apiserver"
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"component": component}, Annotations: map[string]string{corev1.MirrorPodAnnotationKey: ""}},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "sidecar", Image: "sidecar:9.9.9"}, {Name: component, Image: image}}},
	}
}

func TestAComponentsVersionIsItsImagesTag(t *testing.T) {
	for image, want := range map[string]string{
		"mirror:5000/kube-apiserver:v1.34.3":            "1.34.3",
		"mirror/kube-apiserver:v1.34.3@sha256:0123abcd": "1.34.3",
		"mirror/kube-apiserver:v1.34.3_vendor.1":        "1.34.3+vendor.1",
		"mirror:5000/kube-apiserver@sha256:0123abcd":    "no version",
		"mirror/kube-apiserver:latest":                  "no version",
	} {
		if got := show(staticPods([]corev1.Pod{apiServer("cp", image)})["cp"]["kube-apiserver"].Version); got != want {
			t.Errorf("%s has %s, want %s", image, got, want)
		}
	}
}

func TestControlPlanesAreFoundAndComeFirst(t *testing.T) {
	var nodes []*corev1.Node
	for _, name := range []string{"restarting", "b", "unlabelled", "a"} {
		nodes = append(nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	nodes[0].Labels = map[string]string{controlPlaneLabel: ""}
	leaving, ordinary := apiServer("restarting", "x:v1.33.4"), apiServer("a", "x:v1.33.4")
	leaving.DeletionTimestamp, ordinary.Annotations = &metav1.Time{}, nil
	var got []string
	for _, n := range arrange(describeAll(nodes), staticPods([]corev1.Pod{leaving, ordinary, apiServer("unlabelled", "x:v1.33.4")})) {
		got = append(got, fmt.Sprint(n.Name, " ", n.ControlPlane, len(n.Pods)))
	}
	if want := []string{"restarting true 0", "unlabelled true 1", "a false 0", "b false 0"}; !slices.Equal(got, want) {
		t.Errorf("got the nodes %q, want %q", got, want)
	}
}
