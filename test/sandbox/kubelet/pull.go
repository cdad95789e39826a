package kubelet

import (
	"context"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// SetMirrorPassword says whether a node's runtime has the mirror's password. Without it, only a pod with a pull Secret gets its image.
func (n *Nodes) SetMirrorPassword(node string, has bool) { n.named(node).anonymous.Store(!has) }

func (w *worker) pull(ctx context.Context, image string) (name.Digest, error) {
	mirror := w.nodes.opts.Mirror
	if w.node.anonymous.Load() && len(w.pod.Load().Spec.ImagePullSecrets) == 0 {
		mirror.Auth = authn.Anonymous
	}
	return w.nodes.pull(ctx, mirror, w.nodes.redirected(w.node.name, image))
}

func (n *Nodes) pull(ctx context.Context, from Mirror, image string) (name.Digest, error) {
	if id, known := n.pulled.Load(image); known {
		return id.(name.Digest), nil
	}
	id, err := from.pull(ctx, image)
	if err == nil && n.opts.Frugal {
		n.pulled.Store(image, id)
	}
	return id, err
}
