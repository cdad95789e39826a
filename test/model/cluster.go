// Package model is a small cluster in memory, for property tests that need hundreds of rollouts where a sandbox has time for one.
// Real clients reach it through Config, and nothing listens. Its controllers, scheduler and kubelets move only in Step.
// All of it goes by time.Now, so that it fits into a synctest bubble.
package model

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Every node starts on Old, and is on New once a node pod has run there.
const (
	Old      = "1.33.4"
	New      = "1.34.3"
	Platform = "linux/amd64"
)

// Cluster is safe for concurrent use.
type Cluster struct {
	mu sync.Mutex
	// objects are replaced, and never changed in place.
	objects   map[string]map[client.ObjectKey]client.Object
	revision  int
	chance    *rand.Rand
	workloads []*running
	history   []Event
	unserved  error
}

// Event is a change of a node's cordon, or of a workload's pod.
type Event struct {
	Time time.Time
	Node string
	What string
	// Workload is empty for a node. Ready has the node of each of its ready members afterwards.
	Workload string
	Ready    []string
	// Cordoned counts the nodes that are so afterwards.
	Cordoned int
}

func (e Event) String() string {
	text := fmt.Sprintf("%s %-3s %s", e.Time.Format(time.TimeOnly), e.Node, e.What)
	if e.Workload != "" {
		text += fmt.Sprint("; ready on ", e.Ready)
	}
	return text
}

// Start returns a cluster whose workloads have been running for an hour, which it sleeps through. The seed decides where later pods go.
func Start(nodes []string, workloads []Workload, seed uint64) *Cluster {
	c := &Cluster{objects: map[string]map[client.ObjectKey]client.Object{}, chance: rand.New(rand.NewPCG(seed, 0))}
	for _, name := range nodes {
		c.put(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
			Status: corev1.NodeStatus{
				NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: "v" + Old, OperatingSystem: "linux", Architecture: "amd64"},
				Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}},
			},
		})
	}
	for _, w := range workloads {
		c.deploy(w)
	}
	c.Step()
	time.Sleep(time.Hour)
	c.history = nil
	return c
}

// Step lets each kubelet, each workload's controller and the scheduler act once. Until the next one, every status lags.
func (c *Cluster) Step() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runNodePods()
	for _, w := range c.workloads {
		c.runPods(w)
		c.control(w)
		c.schedule(w)
		c.report(w)
	}
}

// History returns the events so far, oldest first.
func (c *Cluster) History() []Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.history)
}

// Ready returns the node of each ready member of a workload.
func (c *Cluster) Ready(workload string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ready(workload)
}

// Unserved names the first request that the model has no answer to.
func (c *Cluster) Unserved() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unserved
}

func (c *Cluster) ready(workload string) (nodes []string) {
	for _, pod := range all[*corev1.Pod](c, workload) {
		if serves(pod) {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	slices.Sort(nodes)
	return nodes
}

func (c *Cluster) list(k kind, namespace string) []client.Object {
	objects := slices.DeleteFunc(slices.Collect(maps.Values(c.objects[k.resource])), func(o client.Object) bool {
		return namespace != "" && o.GetNamespace() != namespace
	})
	slices.SortFunc(objects, func(a, b client.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects
}

func all[T client.Object](c *Cluster, namespace string) (typed []T) {
	var none T
	for _, object := range c.list(kindOf(none), namespace) {
		typed = append(typed, object.(T))
	}
	return typed
}

func (c *Cluster) put(object client.Object) {
	resource, key := kindOf(object).resource, client.ObjectKeyFromObject(object)
	c.revision++
	object.SetResourceVersion(strconv.Itoa(c.revision))
	if object.GetUID() == "" {
		object.SetUID(types.UID("uid-" + object.GetResourceVersion()))
		object.SetCreationTimestamp(metav1.Now())
		object.SetGeneration(1)
	}
	if c.objects[resource] == nil {
		c.objects[resource] = map[client.ObjectKey]client.Object{}
	}
	before := c.objects[resource][key]
	c.objects[resource][key] = object
	c.record(before, object)
}

func (c *Cluster) remove(object client.Object) {
	delete(c.objects[kindOf(object).resource], client.ObjectKeyFromObject(object))
	c.record(object, nil)
}

// edit stores a changed copy.
func edit[T client.Object](c *Cluster, object T, change func(T)) {
	changed := object.DeepCopyObject().(T)
	if change(changed); !equality.Semantic.DeepEqual(object, changed) {
		c.put(changed)
	}
}

func (c *Cluster) record(before, after client.Object) {
	e := Event{Time: time.Now()}
	switch object := cmp.Or(after, before).(type) {
	case *corev1.Node:
		if before == nil || before.(*corev1.Node).Spec.Unschedulable == object.Spec.Unschedulable {
			return
		}
		e.Node, e.What = object.Name, fmt.Sprint("cordoned: ", object.Spec.Unschedulable)
	case *corev1.Pod:
		if object.Spec.HostPID || describe(before) == describe(after) {
			return
		}
		e.Node, e.What, e.Workload, e.Ready = object.Spec.NodeName, object.Name+" is "+describe(after), object.Namespace, c.ready(object.Namespace)
	default:
		return
	}
	for _, node := range all[*corev1.Node](c, "") {
		if node.Spec.Unschedulable {
			e.Cordoned++
		}
	}
	c.history = append(c.history, e)
}

func describe(object client.Object) string {
	switch pod, is := object.(*corev1.Pod); {
	case !is:
		return "gone"
	case pod.DeletionTimestamp != nil:
		return "shutting down"
	case pod.Spec.NodeName == "":
		return "pending"
	case !serves(pod):
		return "starting"
	case len(pod.OwnerReferences) == 0:
		return "isolated"
	}
	return "ready"
}
