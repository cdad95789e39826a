package kubelet

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	distribution "github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
)

// redirects is what a node's containerd does with images that do not name the mirror.
type redirects struct {
	// registries are looked for in the mirror.
	registries map[string]bool
	// byHand is true if the administrator manages the runtime, so that an update adds none.
	byHand bool
}

func (r *runtimes) redirectsOf(node string) *redirects {
	if r.init(); r.redirects[node] == nil {
		r.redirects[node] = &redirects{registries: map[string]bool{}}
	}
	return r.redirects[node]
}

// forgetRedirects is for a new machine, which may have an old one's name.
func (r *runtimes) forgetRedirects(node string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.redirects, node)
}

// ManageByHand makes a node one that stm install has not set up, and whose administrator has redirected these registries.
func (n *Nodes) ManageByHand(node string, registries ...string) {
	n.runtimes.mu.Lock()
	defer n.runtimes.mu.Unlock()
	own := n.runtimes.redirectsOf(node)
	own.byHand = true
	for _, registry := range registries {
		own.registries[registry] = true
	}
}

// Redirects returns the registries that a node looks for in the mirror.
func (n *Nodes) Redirects(node string) []string {
	n.runtimes.mu.Lock()
	defer n.runtimes.mu.Unlock()
	return slices.Sorted(maps.Keys(n.runtimes.redirectsOf(node).registries))
}

// redirected returns the name under which a node asks for an image. A redirect changes the host, and keeps the path.
func (n *Nodes) redirected(node, image string) string {
	ref, err := distribution.ParseDockerRef(image)
	if err != nil || distribution.Domain(ref) == n.opts.Mirror.Host || !slices.Contains(n.Redirects(node), distribution.Domain(ref)) {
		return image
	}
	return n.opts.Mirror.Repository() + ref.String()[len(distribution.Domain(ref)):]
}

// runRedirectPod takes every node for one that stm install has set up, unless ForgetMirror or ManageByHand says otherwise.
func (w *worker) runRedirectPod(ctx context.Context, pod *corev1.Pod) {
	var request nodeconfig.Redirects
	env, err := w.environment(ctx, pod)
	if err == nil {
		err = json.Unmarshal([]byte(env[nodeconfig.RedirectsVariable]), &request)
	}
	var answer []byte
	if err == nil {
		answer, err = json.Marshal(w.nodes.redirect(w.node.name, request))
	}
	if err != nil {
		w.report(func(s *state) { s.exit(1, err.Error()) })
		return
	}
	w.report(func(s *state) { s.exit(0, string(answer)) })
}

func (n *Nodes) redirect(node string, request nodeconfig.Redirects) (result nodeconfig.Redirected) {
	r := &n.runtimes
	r.mu.Lock()
	defer r.mu.Unlock()
	own := r.redirectsOf(node)
	_, installed := r.settings[node]
	if result.SetUp = !own.byHand && (installed || !r.ordinary) && request.Mirror.String() == n.opts.Mirror.Repository(); !result.SetUp {
		return result
	}
	for _, registry := range request.Registries {
		if !own.registries[registry] {
			result.Added = append(result.Added, registry)
		}
		if !request.DryRun {
			own.registries[registry] = true
		}
	}
	return result
}
