package drain

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

func (r *reader) volumeRules(ctx context.Context, pod *corev1.Pod) (rules []rule, err error) {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		claims, err := r.in(ctx, pod.Namespace).claims()
		if err != nil {
			return nil, fmt.Errorf("list PersistentVolumeClaims: %w", err)
		}
		i := slices.IndexFunc(claims.Items, func(c corev1.PersistentVolumeClaim) bool { return c.Name == v.PersistentVolumeClaim.ClaimName })
		if i < 0 || claims.Items[i].Spec.VolumeName == "" {
			continue
		}
		volume, err := r.client.CoreV1().PersistentVolumes().Get(ctx, claims.Items[i].Spec.VolumeName, metav1.GetOptions{})
		if client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read PersistentVolume %s: %w", claims.Items[i].Spec.VolumeName, err)
		} else if err == nil && volume.Spec.NodeAffinity != nil && volume.Spec.NodeAffinity.Required != nil {
			selector := nodeaffinity.NewLazyErrorNodeSelector(volume.Spec.NodeAffinity.Required)
			rules = append(rules, rule{"volume " + volume.Name, func(n *corev1.Node) bool {
				matches, _ := selector.Match(n)
				return !matches
			}})
		}
	}
	return rules, nil
}

// affinityRules leaves out the pods of other namespaces, and so may find room where there is none, but never the reverse.
func (r *reader) affinityRules(ctx context.Context, pod *corev1.Pod) (rules []rule, err error) {
	var together, apart []corev1.PodAffinityTerm
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		together = a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		apart = a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	for i, term := range slices.Concat(together, apart) {
		attracts, name := i < len(together), "anti-affinity"
		onlyHere := term.NamespaceSelector == nil && (len(term.Namespaces) == 0 || slices.Equal(term.Namespaces, []string{pod.Namespace}))
		alsoHere := onlyHere || slices.Contains(term.Namespaces, pod.Namespace) || selects(term.NamespaceSelector, map[string]string{corev1.LabelMetadataName: pod.Namespace})
		if !alsoHere || attracts && !onlyHere || term.LabelSelector == nil {
			continue
		} else if attracts {
			name = "pod affinity"
		}
		taken, err := r.podsByDomain(ctx, pod.Namespace, term.LabelSelector, term.TopologyKey)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule{name, func(n *corev1.Node) bool {
			domain, has := n.Labels[term.TopologyKey]
			return (has && taken[domain] > 0) != attracts
		}})
	}
	return rules, nil
}

func (r *reader) spreadRules(ctx context.Context, pod *corev1.Pod) (rules []rule, err error) {
	for i, c := range pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable != corev1.DoNotSchedule || c.LabelSelector == nil {
			continue
		}
		bars, err := r.skewed(ctx, pod, i)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule{"topology spread", bars})
	}
	return rules, nil
}

// skewed returns the test of a node against one of a pod's spread constraints.
func (r *reader) skewed(ctx context.Context, pod *corev1.Pod, index int) (func(*corev1.Node) bool, error) {
	c := pod.Spec.TopologySpreadConstraints[index]
	selector := c.LabelSelector.DeepCopy()
	for _, key := range c.MatchLabelKeys {
		if value, has := pod.Labels[key]; has {
			selector = metav1.AddLabelToSelector(selector, key, value)
		}
	}
	taken, err := r.podsByDomain(ctx, pod.Namespace, selector, c.TopologyKey)
	if err != nil {
		return nil, err
	}
	domains, err := r.nodesByDomain(ctx, pod, index)
	named, _ := r.nodesNamed() // The tally has read them.
	var own string
	if node := named[pod.Spec.NodeName]; node != nil {
		own = node.Labels[c.TopologyKey]
	}
	// A node that is cordoned drops out where taints are honoured, and an isolated pod where the selector has its hash.
	dropped, self := honours(c.NodeTaintsPolicy, false), selects(selector, pod.Labels)
	held := func(domain string) int {
		if domain == own && self && (dropped || !selects(selector, withoutHash(pod))) {
			return taken[domain] - 1
		}
		return taken[domain]
	}
	fewest, eligible := math.MaxInt32, len(domains)
	if dropped && domains[own] == 1 {
		eligible--
	}
	for domain, nodes := range domains {
		if !dropped || domain != own || nodes > 1 {
			fewest = min(fewest, held(domain))
		}
		if fewest <= 0 {
			break
		}
	}
	if eligible < int(ptr.Deref(c.MinDomains, 1)) {
		fewest = 0
	}
	most := fewest + int(c.MaxSkew)
	if self {
		most--
	}
	return func(n *corev1.Node) bool {
		domain, has := n.Labels[c.TopologyKey]
		return !has || held(domain) > most
	}, err
}

func honours(policy *corev1.NodeInclusionPolicy, byDefault bool) bool {
	return policy == nil && byDefault || policy != nil && *policy == corev1.NodeInclusionPolicyHonor
}

func (r *reader) portRules(ctx context.Context, pod *corev1.Pod, l lineage) ([]rule, error) {
	if len(hostPorts(pod)) == 0 || l.set == nil {
		return nil, nil
	}
	taken, err := r.podsByDomain(ctx, pod.Namespace, l.set.Spec.Selector, "")
	return []rule{{"hostPort", func(n *corev1.Node) bool { return taken[n.Name] > 0 }}}, err
}

func hostPorts(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	for _, c := range pod.Spec.Containers {
		for _, port := range c.Ports {
			if port.HostPort != 0 {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

// portTaken returns a rule's name if any pod on the node has one of the pod's ports.
func (r *reader) portTaken(ctx context.Context, pod *corev1.Pod, node string) (string, error) {
	others, err := r.podsOn(ctx, node)
	wide := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	for i := range others {
		for _, a := range hostPorts(&others[i]) {
			if stays(&others[i]) && slices.ContainsFunc(hostPorts(pod), func(b corev1.ContainerPort) bool {
				return a.HostPort == b.HostPort && a.Protocol == b.Protocol && (a.HostIP == b.HostIP || wide(a.HostIP) || wide(b.HostIP))
			}) {
				return "hostPort", nil
			}
		}
	}
	return "", err
}

func stays(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !finished(pod) }

// tallyKey names a count of pods by its selector, or one of nodes by a controller's spread constraint.
type tallyKey struct {
	selector, topologyKey string
	controller            types.UID
	constraint            int
}

func (ns *namespace) tally(key tallyKey, fill func(map[string]int) error) (map[string]int, error) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if ns.tallies[key] == nil {
		counts := map[string]int{}
		if err := fill(counts); err != nil {
			return nil, err
		}
		ns.tallies[key] = counts
	}
	return ns.tallies[key], nil
}

// podsByDomain counts pods by a label of their nodes or, without a key, by node.
func (r *reader) podsByDomain(ctx context.Context, namespace string, s *metav1.LabelSelector, topologyKey string) (map[string]int, error) {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return nil, err
	}
	return r.in(ctx, namespace).tally(tallyKey{selector: selector.String(), topologyKey: topologyKey}, func(counts map[string]int) error {
		named, err := r.nodesNamed()
		if err != nil {
			return err
		}
		return r.eachPod(ctx, namespace, metav1.ListOptions{LabelSelector: selector.String()}, func(pod *corev1.Pod) {
			if node := named[pod.Spec.NodeName]; node == nil || !stays(pod) {
				return
			} else if topologyKey == "" {
				counts[node.Name]++
			} else if domain, has := node.Labels[topologyKey]; has {
				counts[domain]++
			}
		})
	})
}

// nodesByDomain counts the nodes over which one of a pod's constraints spreads.
func (r *reader) nodesByDomain(ctx context.Context, pod *corev1.Pod, index int) (map[string]int, error) {
	c, affinity := pod.Spec.TopologySpreadConstraints[index], nodeaffinity.GetRequiredNodeAffinity(pod)
	key := tallyKey{controller: cmp.Or(controllerUID(pod), pod.UID), constraint: index}
	return r.in(ctx, pod.Namespace).tally(key, func(counts map[string]int) error {
		nodes, err := r.nodes()
		for _, node := range nodes {
			matches, _ := affinity.Match(node)
			domain, has := node.Labels[c.TopologyKey]
			if has && (matches || !honours(c.NodeAffinityPolicy, true)) && (!honours(c.NodeTaintsPolicy, false) || workload.Tolerates(&pod.Spec, node)) {
				counts[domain]++
			}
		}
		return err
	})
}
