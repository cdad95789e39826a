package kubeadm

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	cachetest "k8s.io/client-go/tools/cache/testing"
)

func TestTheListerFollowsItsWatch(t *testing.T) {
	source := cachetest.NewFakeControllerSource()
	t.Cleanup(source.Shutdown)
	informer := cache.NewSharedInformer(source, &corev1.Node{}, 0)
	lister, err := NewNodeLister(informer)
	if err != nil {
		t.Fatal(err)
	}
	go informer.RunWithContext(t.Context())
	node := func(name string, cordoned bool) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{Unschedulable: cordoned}}
	}
	for _, step := range []struct {
		change func()
		want   string
	}{
		{func() { source.Add(node("b", false)) }, "b:false "},
		{func() { source.Add(node("a", false)) }, "a:false b:false "},
		{func() { source.Modify(node("b", true)) }, "a:false b:true "},
		{func() { source.Delete(node("a", false)) }, "b:true "},
		{func() {
			source.DeleteDropWatch(node("b", true))
			source.AddDropWatch(node("c", false))
			source.ResetWatch()
		}, "c:false "},
	} {
		step.change()
		got := ""
		if wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			got = ""
			for _, n := range lister.described(nil) {
				got += fmt.Sprintf("%s:%t ", n.Name, n.Cordoned)
			}
			return got == step.want, nil
		}) != nil {
			t.Fatalf("the nodes are %q, want %q", got, step.want)
		}
	}
}
