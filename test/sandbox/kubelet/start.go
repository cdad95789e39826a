package kubelet

import "context"

// Startup says what becomes of the application pods that start in a namespace.
type Startup int

const (
	// Quick pods are Ready at once.
	Quick Startup = iota
	// Slow pods run, and are Ready once the namespace is Quick again.
	Slow
	// Crashing pods are in a crash loop until then.
	Crashing
)

// SetStartup applies to the pods of a namespace that are not Ready yet.
func (n *Nodes) SetStartup(namespace string, s Startup) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.startups[namespace] = s
}

func (n *Nodes) startup(namespace string) Startup {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.startups[namespace]
}

// warmUp returns once the pod may be Ready, or is deleted.
func (w *worker) warmUp(ctx context.Context) {
	for shown := Quick; ; {
		now := w.nodes.startup(w.pod.Load().Namespace)
		switch now {
		case Quick:
			return
		case shown:
		case Crashing:
			w.report(func(s *state) { s.crash(1) })
		default:
			w.report((*state).start)
		}
		if shown = now; !pause(ctx, retryDelay) {
			return
		}
	}
}
