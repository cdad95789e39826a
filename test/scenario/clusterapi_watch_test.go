//go:build clusterapi

package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// film is every change of the Machines, Nodes and application pods of one API server. Their revisions put them in one order.
type film struct {
	managed
	start int

	mu      sync.Mutex
	changes []change
	broken  error
}

type change struct {
	revision int
	object   client.Object
	gone     bool
}

// frame is the cluster after a change.
type frame struct {
	machines map[string]*clusterv1.Machine
	nodes    map[string]*corev1.Node
	pods     map[string]*corev1.Pod
}

// record needs an API server that is not restarted meanwhile.
func (f managed) record() *film {
	m := &film{managed: f}
	for _, list := range []client.ObjectList{&clusterv1.MachineList{}, &corev1.NodeList{}, &corev1.PodList{}} {
		f.must(f.rig.Client.List(f.t.Context(), list))
		revision, _ := strconv.Atoi(list.GetResourceVersion())
		m.start = max(m.start, revision)
		f.must(meta.EachListItem(list, func(item runtime.Object) error {
			m.note(change{revision, item.(client.Object), false})
			return nil
		}))
		changes, err := f.rig.Client.Watch(f.t.Context(), list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
		f.must(err)
		go m.follow(changes)
	}
	return m
}

func (m *film) note(c change) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.changes = append(m.changes, c)
}

func (m *film) follow(changes watch.Interface) {
	for event := range changes.ResultChan() {
		if object, ok := event.Object.(client.Object); ok {
			revision, _ := strconv.Atoi(object.GetResourceVersion())
			m.note(change{revision, object, event.Type == watch.Deleted})
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.broken = fmt.Errorf("a watch has ended after %d changes", len(m.changes))
}

// play shows every frame since the recording began.
func (m *film) play(see func(frame)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.must(m.broken)
	slices.SortStableFunc(m.changes, func(a, b change) int { return cmp.Compare(a.revision, b.revision) })
	now := frame{map[string]*clusterv1.Machine{}, map[string]*corev1.Node{}, map[string]*corev1.Pod{}}
	for _, c := range m.changes {
		switch object := c.object.(type) {
		case *clusterv1.Machine:
			put(now.machines, object, c.gone)
		case *corev1.Node:
			put(now.nodes, object, c.gone)
		case *corev1.Pod:
			put(now.pods, object, c.gone)
		}
		if c.revision > m.start {
			see(now)
		}
	}
}

func put[T client.Object](objects map[string]T, object T, gone bool) {
	if objects[object.GetName()] = object; gone {
		delete(objects, object.GetName())
	}
}

// serves is stricter than Cluster API: a cordoned node does not count.
func (now frame) serves(m *clusterv1.Machine) bool {
	node := now.nodes[m.Name]
	return m.DeletionTimestamp == nil && node != nil && !node.Spec.Unschedulable &&
		slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
}

// extremes gives the most machines that a pool has had, with those being deleted, the fewest that served, and how many it has seen in all.
func (m *film) extremes(pool string) string {
	most, fewest, seen := 0, 1<<30, map[string]bool{}
	m.play(func(now frame) {
		all, serving := 0, 0
		for _, machine := range now.machines {
			if machine.Labels[clusterv1.MachineDeploymentNameLabel] != pool {
				continue
			}
			if all, seen[machine.Name] = all+1, true; now.serves(machine) {
				serving++
			}
		}
		most, fewest = max(most, all), min(fewest, serving)
	})
	return fmt.Sprintf("most %d, fewest %d, in all %d", most, fewest, len(seen))
}

// fewestPods gives the fewest ready pods that an application has had, and fails if a machine was deleted under one of them.
func (m *film) fewestPods(app string) string {
	fewest := 1 << 30
	m.play(func(now frame) {
		ready := 0
		for _, pod := range now.pods {
			if pod.Labels["app"] != app || pod.DeletionTimestamp != nil {
				continue
			}
			if machine := now.machines[pod.Spec.NodeName]; machine != nil && machine.DeletionTimestamp != nil {
				m.t.Fatalf("machine %s was deleted under pod %s", machine.Name, pod.Name)
			}
			if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }) {
				ready++
			}
		}
		fewest = min(fewest, ready)
	})
	return fmt.Sprint(fewest)
}

func (now frame) count(pool string, is func(machine string) bool) (n int) {
	for name, machine := range now.machines {
		if machine.Labels[clusterv1.MachineDeploymentNameLabel] == pool && is(name) {
			n++
		}
	}
	return n
}
