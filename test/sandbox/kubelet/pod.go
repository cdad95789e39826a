package kubelet

import (
	"context"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shturval-updater/shturval-updater/internal/nodepod"
)

const (
	// restartDelay stands for a kubelet's backoff between pulls and between restarts.
	restartDelay = time.Second
	// killed is the exit code of a container that ended with its pod.
	killed = 137
)

func command(pod *corev1.Pod) string {
	if args := pod.Spec.Containers[0].Args; len(args) > 0 {
		return args[0]
	}
	return ""
}

// run returns once the pod has ended. ctx ends with the pod's deletion, nodeCtx only with the node.
func (w *worker) run(ctx, nodeCtx context.Context) {
	pod := w.pod.Load()
	for w.node.down.Load() && ctx.Err() == nil {
		pause(ctx, retryDelay)
	}
	switch {
	case pod.Annotations[corev1.MirrorPodAnnotationKey] != "":
		w.idle(ctx)
	case pod.Labels[nodepod.InstallLabel] != "":
		w.runInstallPod(ctx, pod)
	case !w.pullImages(ctx, pod):
	case command(pod) == "run":
		w.runUpdater(ctx, pod)
	case command(pod) == "sweep":
		w.runOnce(ctx, pod)
	case command(pod) == "host":
		w.runHostTask(ctx, nodeCtx, pod)
	case command(pod) == "--version":
		w.report(func(s *state) { s.exit(0, "") })
	case command(pod) == "exit":
		w.exit(ctx, pod)
	default:
		if w.warmUp(ctx); ctx.Err() == nil {
			w.idle(ctx)
		}
	}
	if w.state.Load().container.Terminated == nil {
		w.report(func(s *state) { s.exit(killed, "") })
	}
}

// pullImages retries until the mirror has all of the pod's images, or the pod is deleted.
func (w *worker) pullImages(ctx context.Context, pod *corev1.Pod) bool {
	for i, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		id, err := w.pull(ctx, container.Image)
		for err != nil {
			w.report(func(s *state) { s.container = waiting("ErrImagePull", err.Error()) })
			if !pause(ctx, restartDelay) {
				return false
			}
			id, err = w.pull(ctx, container.Image)
		}
		if i == 0 {
			w.report(func(s *state) { s.imageID = id.String() })
		}
	}
	return true
}

func (w *worker) idle(ctx context.Context) {
	w.report(func(s *state) {
		s.start()
		s.ready = true
	})
	<-ctx.Done()
	w.report(func(s *state) { s.exit(0, "") })
}

func (w *worker) exit(ctx context.Context, pod *corev1.Pod) {
	args := pod.Spec.Containers[0].Args
	code, err := strconv.Atoi(args[len(args)-1])
	if err != nil {
		code = 1
	}
	if policy := pod.Spec.RestartPolicy; policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure && code == 0 {
		w.report(func(s *state) { s.exit(code, "") })
		return
	}
	for ok := true; ok; ok = pause(ctx, restartDelay) {
		w.report(func(s *state) { s.crash(code) })
	}
}
