package install

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOneNodeGoesFirstAndControlPlanesGoAlone(t *testing.T) {
	p := &Plan{Nodes: []Node{{Name: "down", Silent: true}}}
	for _, name := range strings.Fields("a b c d e f g X Y") {
		p.Nodes = append(p.Nodes, Node{Name: name, ControlPlane: name < "a"})
	}
	var got []string
	for _, wave := range p.waves() {
		names := ""
		for _, n := range wave {
			names += n.Name
		}
		got = append(got, names)
	}
	if want := "[a bcdef g X Y]"; fmt.Sprint(got) != want {
		t.Errorf("waves are %v, want %s", got, want)
	}
	if err := p.LeftOut(); err == nil || !strings.Contains(err.Error(), "down") {
		t.Errorf("LeftOut() = %v, want the node that does not answer", err)
	}
}

func TestOnlyATrustedImageIsBorrowed(t *testing.T) {
	pod := func(namespace, image string, privileged, running bool) corev1.Pod {
		p := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
		p.Spec.Containers = []corev1.Container{{Image: image, SecurityContext: &corev1.SecurityContext{Privileged: &privileged}}}
		if running {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
		}
		return p
	}
	app, absent := pod("shop", "app", false, true), pod("kube-system", "absent", true, false)
	for want, tt := range map[string]struct {
		pods   []corev1.Pod
		stored string
	}{
		"":                           {[]corev1.Pod{app, absent}, "example.com/pause:1"},
		"registry.k8s.io/pause:3.10": {[]corev1.Pod{app, absent}, "registry.k8s.io/pause:3.10"},
		"cni":                        {pods: []corev1.Pod{app, pod("net", "cni", true, true)}},
		"proxy":                      {pods: []corev1.Pod{pod("kube-system", "dns", false, true), pod("kube-system", "proxy", true, true)}},
	} {
		node := &corev1.Node{Status: corev1.NodeStatus{Images: []corev1.ContainerImage{{Names: []string{tt.stored}}}}}
		if got := borrowImage(tt.pods, node); got != want {
			t.Errorf("borrowed %q, want %q", got, want)
		}
	}
}
