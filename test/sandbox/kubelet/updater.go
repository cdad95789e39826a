package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/sandbox/controlplane"
	"github.com/shturval-updater/shturval-updater/test/sandbox/process"
)

// KillUpdater sends SIGKILL to each running updater, and returns how many there were.
// Their containers then restart.
func (n *Nodes) KillUpdater() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.updaters {
		p.Kill()
	}
	killed := len(n.updaters)
	clear(n.updaters)
	return killed
}

// Override changes how updaters start. What is empty stays as it is.
type Override struct {
	// Binary takes the place of the image's.
	Binary string
	// Server is the URL at which they look for the API server, and CA its PEM certificate.
	Server string
	CA     []byte
}

// OverrideUpdater applies from each updater's next start.
func (n *Nodes) OverrideUpdater(o Override) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.override = o
}

// UpdaterPIDs returns the process of each running updater.
func (n *Nodes) UpdaterPIDs() (pids []int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.updaters {
		pids = append(pids, p.PID())
	}
	return pids
}

// UpdaterLogs returns the last lines of each updater pod that there has been.
func (n *Nodes) UpdaterLogs(lines int) string {
	var all strings.Builder
	entries, _ := os.ReadDir(n.opts.Dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".log") {
			all.WriteString(process.Tail(filepath.Join(n.opts.Dir, entry.Name()), lines))
		}
	}
	return all.String()
}

func (w *worker) runUpdater(ctx context.Context, pod *corev1.Pod) {
	defer w.nodes.shortenLease(pod)
	for ok := true; ok; ok = pause(ctx, restartDelay) {
		p, err := w.startUpdater(ctx, pod)
		if err != nil {
			w.report(func(s *state) { s.container = waiting("RunContainerError", err.Error()) })
			continue
		}
		w.supervise(ctx, pod, p)
		if ctx.Err() != nil {
			w.report(func(s *state) { s.exit(p.ExitCode(), "") })
			return
		}
		w.report(func(s *state) { s.crash(p.ExitCode()) })
	}
}

// shortenLease spares a test the two minutes in which the lease of an updater that has died with its pod runs out.
func (n *Nodes) shortenLease(pod *corev1.Pod) {
	patch := fmt.Appendf(nil, `[{"op": "test", "path": "/spec/holderIdentity", "value": %q}, {"op": "replace", "path": "/spec/leaseDurationSeconds", "value": 1}]`, pod.Name)
	// It fails if the pod has given the lease up, as most do.
	_, _ = n.client.CoordinationV1().Leases(pod.Namespace).Patch(n.life, v1.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
}

// runOnce runs a command of the updater's binary to its end.
func (w *worker) runOnce(ctx context.Context, pod *corev1.Pod) {
	p, err := w.startUpdater(ctx, pod)
	if err != nil {
		w.report(func(s *state) { s.exit(1, err.Error()) })
		return
	}
	w.report((*state).start)
	select {
	case <-p.Done():
	case <-ctx.Done():
	}
	p.Terminate(0, w.node.life.Done())
	w.report(func(s *state) { s.exit(p.ExitCode(), "") })
}

// supervise returns once the process has ended, by itself or because the pod was deleted.
func (w *worker) supervise(ctx context.Context, pod *corev1.Pod, p *process.Process) {
	n := w.nodes
	n.mu.Lock()
	n.updaters[pod.UID] = p
	n.mu.Unlock()

	w.report((*state).start)
	w.probe(ctx, pod.Spec.Containers[0], p.Done())
	grace := w.pod.Load().DeletionGracePeriodSeconds
	if grace == nil {
		grace = new(int64)
	}
	p.Terminate(time.Duration(*grace)*time.Second, w.node.life.Done())

	n.mu.Lock()
	delete(n.updaters, pod.UID)
	n.mu.Unlock()
}

func (w *worker) startUpdater(ctx context.Context, pod *corev1.Pod) (*process.Process, error) {
	binary, err := w.nodes.unpack(ctx, w.state.Load().imageID)
	if err != nil {
		return nil, err
	}
	env, err := w.environment(ctx, pod)
	if err != nil {
		return nil, err
	}
	w.nodes.mu.Lock()
	override := w.nodes.override
	w.nodes.mu.Unlock()
	home := filepath.Join(w.nodes.opts.Dir, pod.Name)
	kubeconfig := filepath.Join(home, "kubeconfig")
	if err := w.writeKubeconfig(ctx, pod, kubeconfig, override); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), cmp.Or(override.Binary, binary), env.expandAll(pod.Spec.Containers[0].Args)...)
	cmd.Dir, cmd.Env = home, append(env.list(), "KUBECONFIG="+kubeconfig, "HOME="+home, "TMPDIR="+home)
	if !w.nodes.opts.Frugal {
		cmd.Env = append(cmd.Env, "GOGC=400") // A small cluster has more memory than processors.
	}
	return process.Start(cmd, home+".log")
}

// writeKubeconfig gives the process the permissions of the pod's ServiceAccount and no others.
func (w *worker) writeKubeconfig(ctx context.Context, pod *corev1.Pod, path string, o Override) error {
	request, err := w.nodes.client.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx, pod.Spec.ServiceAccountName,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
			ExpirationSeconds: new(int64(365 * 24 * time.Hour / time.Second)),
			BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
		}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	if o.Server == "" {
		o.Server, o.CA = w.nodes.opts.ControlPlane.Config.Host, w.nodes.opts.ControlPlane.Config.CAData
	}
	return controlplane.WriteKubeconfig(path, o.Server, o.CA, request.Status.Token, pod.Namespace)
}

// unpacked has the latest path of each image's binary in any sandbox of this process, by digest.
var unpacked sync.Map

// unpack returns the path of an image's entrypoint, which it downloads the first time.
func (n *Nodes) unpack(ctx context.Context, imageID string) (string, error) {
	n.unpacking.Lock()
	defer n.unpacking.Unlock()
	_, digest, _ := strings.Cut(imageID, "@")
	path := filepath.Join(n.opts.Dir, digest, "updater")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	image, _, err := n.opts.Mirror.image(ctx, imageID)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return "", err
	}
	if other, known := unpacked.Load(digest); known && os.Link(other.(string), path) == nil {
		unpacked.Store(digest, path)
		return path, nil
	}
	binary, err := readEntrypoint(image)
	if err != nil {
		return "", err
	}
	// A child forked meanwhile would inherit the open file, and running it would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, binary, 0o700); err != nil {
		return "", err
	}
	unpacked.Store(digest, path)
	return path, nil
}
