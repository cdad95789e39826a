package localvolume

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Node is what a volume's affinity can select.
type Node struct {
	Name   string
	Labels map[string]string
	Ready  bool
}

func (n Node) object() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}
}

// hostKey matches the topology keys that name one host, such as kubernetes.io/hostname, topology.topolvm.io/node and openebs.io/nodeid.
var hostKey = regexp.MustCompile(`(?i)[/._-](node|host)[_-]?(name|id)?$`)

// locator finds a volume's nodes without trying each of them.
type locator struct {
	nodes  []Node
	byName map[string]*Node
	// byLabel is filled for each key when that is first needed.
	byLabel map[string]map[string][]*Node
}

func newLocator(nodes []Node) *locator {
	l := &locator{nodes: nodes, byName: map[string]*Node{}, byLabel: map[string]map[string][]*Node{}}
	for i := range nodes {
		l.byName[nodes[i].Name] = &nodes[i]
	}
	return l
}

func onHost(v *corev1.PersistentVolume) bool { return v.Spec.Local != nil || v.Spec.HostPath != nil }

// nodesOf returns the nodes that a volume's affinity selects. A volume of a zone is on no node, even where the zone has only one.
func (l *locator) nodesOf(v *corev1.PersistentVolume) (found []*Node) {
	if v.Spec.NodeAffinity == nil || v.Spec.NodeAffinity.Required == nil {
		return nil
	}
	for _, term := range v.Spec.NodeAffinity.Required.NodeSelectorTerms {
		candidates, named := l.named(term)
		if !named && !onHost(v) {
			return nil
		} else if !named {
			candidates = l.all()
		}
		selector := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
		for _, n := range candidates {
			// The API server has checked the selector.
			if fits, _ := selector.Match(n.object()); fits && !slices.Contains(found, n) {
				found = append(found, n)
			}
		}
	}
	return found
}

// lastCopies names those of a volume's nodes beside which no other is Ready.
func lastCopies(found []*Node) (names []string) {
	ready := slices.DeleteFunc(slices.Clone(found), func(n *Node) bool { return !n.Ready })
	for _, n := range found {
		if len(ready) == 0 || len(ready) == 1 && n.Ready {
			names = append(names, n.Name)
		}
	}
	return names
}

// named returns the nodes that a term names one by one. It is false for a term that a new node could match.
func (l *locator) named(term corev1.NodeSelectorTerm) (nodes []*Node, named bool) {
	for _, r := range term.MatchFields {
		if r.Operator == corev1.NodeSelectorOpIn {
			for _, name := range r.Values {
				if n := l.byName[name]; n != nil {
					nodes = append(nodes, n)
				}
			}
			return nodes, true
		}
	}
	for _, r := range term.MatchExpressions {
		if r.Operator == corev1.NodeSelectorOpIn && (hostKey.MatchString(r.Key) || slices.ContainsFunc(r.Values, func(value string) bool { return l.byName[value] != nil })) {
			for _, value := range r.Values {
				nodes = append(nodes, l.labelled(r.Key)[value]...)
			}
			return nodes, true
		}
	}
	return nil, false
}

func (l *locator) labelled(key string) map[string][]*Node {
	if l.byLabel[key] == nil {
		l.byLabel[key] = map[string][]*Node{}
		for _, n := range l.all() {
			l.byLabel[key][n.Labels[key]] = append(l.byLabel[key][n.Labels[key]], n)
		}
	}
	return l.byLabel[key]
}

func (l *locator) all() (nodes []*Node) {
	for i := range l.nodes {
		nodes = append(nodes, &l.nodes[i])
	}
	return nodes
}
