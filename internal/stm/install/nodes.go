package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
)

// atOnce is how many workers are worked on at a time.
const atOnce = 5

// Node is a Linux node, and what has become of it.
type Node struct {
	Name         string `json:"name"`
	ControlPlane bool   `json:"controlPlane"`
	// Silent is true if its kubelet does not answer, so that it is left out.
	Silent bool `json:"silent,omitempty"`
	// SetUp is nil until its containerd has been checked.
	SetUp *nodeconfig.Result `json:"setUp,omitempty"`
	// Pulls is true once it has pulled from the mirror without a pull Secret.
	Pulls bool `json:"pulls"`

	object *corev1.Node
}

func (p *Plan) planNodes(ctx context.Context) error {
	var nodes corev1.NodeList
	if err := p.cluster.List(ctx, &nodes); err != nil {
		return fmt.Errorf("list nodes: %w", err)
	}
	for i := range nodes.Items {
		if err := p.planNode(&nodes.Items[i]); err != nil {
			return err
		}
	}
	rank := map[bool]int{true: 1}
	slices.SortFunc(p.Nodes, func(a, b Node) int {
		return cmp.Or(rank[a.ControlPlane]-rank[b.ControlPlane], cmp.Compare(a.Name, b.Name))
	})
	if p.opts.SkipNodes {
		return nil
	}
	if slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return n.Annotations[clusterv1.MachineAnnotation] != "" }) {
		p.note("Cluster API makes these machines. Put the same settings into its templates, or a new machine will lack them")
	}
	return p.planContainerd()
}

func (p *Plan) planNode(node *corev1.Node) error {
	// A node that is not Ready may only lack its network's image, and still runs our pods.
	answers := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionUnknown
	})
	switch info := node.Status.NodeInfo; {
	case answers && info.OperatingSystem != "linux":
		p.note("Node %s does not run Linux, and is left out", node.Name)
		return nil
	case !answers:
		p.note("Node %s does not answer, and is left out", node.Name)
	case !p.opts.SkipNodes && !strings.HasPrefix(info.ContainerRuntimeVersion, "containerd://"):
		return fmt.Errorf("node %s runs %s, and only containerd can be set up, so nothing was changed; "+
			"give each runtime the mirror's CA and login, set kubeadm's imageRepository to %s, and pass --skip-nodes", node.Name, info.ContainerRuntimeVersion, p.Mirror)
	}
	p.Nodes = append(p.Nodes, Node{Name: node.Name, ControlPlane: kubeadm.Describe(node).ControlPlane, Silent: !answers, object: node})
	return nil
}

// waves puts the first node and each control plane into a wave of its own.
func (p *Plan) waves() (waves [][]*Node) {
	for i := range p.Nodes {
		switch n, last := &p.Nodes[i], len(waves)-1; {
		case n.Silent:
		case last < 1 || n.ControlPlane || len(waves[last]) == atOnce:
			waves = append(waves, []*Node{n})
		default:
			waves[last] = append(waves[last], n)
		}
	}
	return waves
}

// onNodes begins no wave after a failure.
func (p *Plan) onNodes(ctx context.Context, work func(context.Context, *Node) error) error {
	for _, wave := range p.waves() {
		var group errgroup.Group
		for _, n := range wave {
			group.Go(func() error {
				if err := work(ctx, n); err != nil {
					return fmt.Errorf("node %s: %w", n.Name, err)
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// LeftOut returns an error that names the nodes that did not answer, if there are any.
func (p *Plan) LeftOut() error {
	var silent []string
	for _, n := range p.Nodes {
		if n.Silent {
			silent = append(silent, n.Name)
		}
	}
	if len(silent) == 0 {
		return nil
	}
	return fmt.Errorf("these nodes do not answer, and were left out: %s; run this command again when they are back", strings.Join(silent, ", "))
}

// FirstNode says what no pod can do for a node.
const FirstNode = "Before any pod can pull, a node needs a route to the mirror and the pause image that its containerd names now.\n" +
	"If it does not trust the mirror yet, it also needs the binary ctr, which comes with containerd, and a running pod of kube-system."

// ByHand returns the commands after which a node can be set up, whatever it lacks. They hold no password.
func (p *Plan) ByHand() string {
	if p.Containerd == nil {
		return fmt.Sprintf("Leave out --skip-nodes, or write the settings for containerd with this command and follow its steps:\n"+
			"  stm mirror config %s --dir certs.d%s", p.Mirror, p.flags(" --ca-file ca.crt"))
	}
	pull := "  ctr -n k8s.io images pull" + p.flags(" --tlscacert ca.crt")
	lines := []string{"By hand, run this as root on the node, then run stm install again."}
	if p.Containerd.CA {
		lines[0] += " Copy the mirror's CA there as ca.crt."
	}
	if user := p.settings.Username; user != "" {
		pull += " --user '" + strings.ReplaceAll(user, "'", `'\''`) + "'"
		lines[0] += " ctr asks for the password."
	}
	if image, err := reference.ParseDockerRef(p.image); err == nil {
		lines = append(lines, pull+" "+image.String())
	}
	if pause := p.settings.SandboxImage; pause != "" {
		lines = append(lines, "If no pod starts there at all, also:", pull+" "+pause,
			"  ctr -n k8s.io images tag "+pause+` "$(containerd config dump | sed -nE 's/^ *sandbox(_image)? = .(.*).$/\2/p')"`)
	}
	return strings.Join(lines, "\n")
}

func (p *Plan) flags(forCA string) string {
	switch {
	case p.settings.PlainHTTP:
		return " --plain-http"
	case p.settings.CA != "":
		return forCA
	}
	return ""
}
