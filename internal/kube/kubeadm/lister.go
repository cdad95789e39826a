package kubeadm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
)

// currentFor is how long after its latest event a watch is believed to be alive.
const currentFor = 2 * time.Second

// NodeLister has the nodes of a watch. Given a reader that embeds one, the functions of this package copy no
// Node object, and describe each only when it has changed. It is safe for concurrent use.
type NodeLister struct {
	store cache.Store
	heard atomic.Pointer[time.Time]
	size  atomic.Int64

	mu sync.Mutex
	// objects and nodes are in the order of the names, and place finds a name in both.
	objects []*corev1.Node
	nodes   []Node
	place   map[string]int
	// revision is the store's when they were made.
	revision string
}

// watching is a reader that embeds a NodeLister.
type watching interface {
	stored() []*corev1.Node
	described(keep func(*Node) bool) []Node
}

// Client reads its nodes from a NodeLister.
type Client struct {
	client.Client
	*NodeLister
}

// Reader is Client for a cache.
type Reader struct {
	client.Reader
	*NodeLister
}

// NewNodeLister takes an informer of Nodes.
func NewNodeLister(nodes cache.SharedInformer) (*NodeLister, error) {
	lister := &NodeLister{store: nodes.GetStore()}
	_, err := nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
		if before != after { // A resync repeats what is stored.
			lister.heard.Store(new(time.Now()))
		}
	}})
	return lister, err
}

// Current is true if the watch has just brought a change. One that is silent may have been cut off.
func (c *NodeLister) Current() bool {
	heard := c.heard.Load()
	return heard != nil && time.Since(*heard) < currentFor
}

// Debounce is how long work that no rollout waits for may be put off: 1 ms for each node at the latest read.
func (c *NodeLister) Debounce() time.Duration { return time.Duration(c.size.Load()) * time.Millisecond }

// NodeObjects returns the Nodes, trimmed and in no order, which the caller must not change.
func NodeObjects(ctx context.Context, c client.Reader) (objects []*corev1.Node, err error) {
	if lister, ok := c.(watching); ok {
		return lister.stored(), nil
	}
	err = kubeclient.Each(ctx, c, &corev1.NodeList{}, func(node *corev1.Node) error {
		Trim(node)
		objects = append(objects, node)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	return objects, nil
}

// Trim drops most of a node's size, and nothing that the updater reads.
func Trim(node *corev1.Node) {
	node.ManagedFields, node.Status.Images, node.Status.Capacity, node.Status.Allocatable = nil, nil, nil, nil
}

func (c *NodeLister) stored() []*corev1.Node {
	stored := c.store.List()
	objects := make([]*corev1.Node, len(stored))
	c.size.Store(int64(len(stored)))
	for i := range stored {
		objects[i] = stored[i].(*corev1.Node)
	}
	return objects
}

// described returns what the Node objects show by themselves, in the order of their names. A nil keep keeps all.
func described(ctx context.Context, c client.Reader, keep func(*Node) bool) ([]Node, error) {
	if lister, ok := c.(watching); ok {
		return lister.described(keep), nil
	}
	objects, err := NodeObjects(ctx, c)
	return filter(describeAll(objects), keep), err
}

// describeAll sorts the objects too.
func describeAll(objects []*corev1.Node) []Node {
	slices.SortFunc(objects, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	nodes := make([]Node, len(objects))
	for i, object := range objects {
		nodes[i] = Describe(object)
	}
	return nodes
}

// filter returns a copy.
func filter(nodes []Node, keep func(*Node) bool) (kept []Node) {
	if keep == nil {
		return slices.Clone(nodes)
	}
	for i := range nodes {
		if keep(&nodes[i]) {
			kept = append(kept, nodes[i])
		}
	}
	return kept
}

func (c *NodeLister) described(keep func(*Node) bool) []Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	revision := c.store.LastStoreSyncResourceVersion()
	if revision != "" && revision == c.revision {
		return filter(c.nodes, keep)
	}
	c.revision = revision
	if objects := c.stored(); !c.refresh(objects) {
		c.objects, c.nodes, c.place = objects, describeAll(objects), make(map[string]int, len(objects))
		for i, object := range objects {
			c.place[object.Name] = i
		}
	}
	return filter(c.nodes, keep)
}

// refresh gives up if a node has joined or left.
func (c *NodeLister) refresh(objects []*corev1.Node) bool {
	for _, object := range objects {
		i, known := c.place[object.Name]
		if !known {
			return false
		} else if c.objects[i] != object {
			c.objects[i], c.nodes[i] = object, Describe(object)
		}
	}
	return len(objects) == len(c.objects)
}
