package kubelet

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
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
	case command(pod) == nodeconfig.RedirectCommand:
		w.runRedirectPod(ctx, pod)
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

// pullImages retries until the node has all of the pod's images and its containers can be made, or the pod is deleted.
func (w *worker) pullImages(ctx context.Context, pod *corev1.Pod) bool {
	for {
		stuck, imageID := map[string]corev1.ContainerState{}, ""
		var first corev1.ContainerState
		for i, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
			id, err := w.pull(ctx, container.Image)
			if err != nil {
				stuck[container.Name] = waiting("ErrImagePull", err.Error())
			} else if err := w.findConfigMaps(ctx, pod, container); err != nil {
				stuck[container.Name] = waiting("CreateContainerConfigError", err.Error())
			} else if i == 0 {
				imageID = id.String()
			}
			first = cmp.Or(first, stuck[container.Name])
		}
		w.report(func(s *state) {
			s.container, s.stuck, s.imageID = cmp.Or(first, waiting("ContainerCreating", "")), stuck, imageID
		})
		if len(stuck) == 0 || !pause(ctx, restartDelay) {
			return len(stuck) == 0
		}
	}
}

// findConfigMaps looks for those that a container takes all its variables from.
func (w *worker) findConfigMaps(ctx context.Context, pod *corev1.Pod, container corev1.Container) error {
	for _, from := range container.EnvFrom {
		if ref := from.ConfigMapRef; ref != nil && !ptr.Deref(ref.Optional, false) {
			if _, err := w.nodes.client.CoreV1().ConfigMaps(pod.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
	}
	return nil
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
