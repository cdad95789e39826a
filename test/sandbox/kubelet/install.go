package kubelet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/BurntSushi/toml"
	"github.com/google/go-containerregistry/pkg/authn"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
)

// runtimes stands for the nodes' containerd, as the pods of stm install meet it. Each pull goes
// to the real mirror, with no more than the CA and the login that the node or the pod was given.
type runtimes struct {
	mu sync.Mutex
	// ordinary is true if the nodes begin without any setting for the mirror.
	ordinary bool
	settings map[string]nodeconfig.Settings
	fetched  map[string]bool
	broken   map[string]string
	steps    []string

	redirects map[string]*redirects
}

// ForgetMirror makes the cluster an ordinary one, for stm install: kubeadm names registry.k8s.io, and no node has the mirror's CA or login.
func (n *Nodes) ForgetMirror(ctx context.Context) error {
	n.runtimes.mu.Lock()
	n.runtimes.ordinary = true
	n.runtimes.mu.Unlock()
	configMaps := n.client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	object, err := configMaps.Get(ctx, kubeadmConfig, metav1.GetOptions{})
	if err != nil {
		return err
	}
	object.Data[clusterKey] = strings.ReplaceAll(object.Data[clusterKey], n.opts.Mirror.Repository(), "registry.k8s.io")
	_, err = configMaps.Update(ctx, object, metav1.UpdateOptions{})
	return err
}

// FailInstallStep has a step of stm install fail on a node, until it is called with an empty message.
func (n *Nodes) FailInstallStep(step, node, message string) {
	n.runtimes.mu.Lock()
	defer n.runtimes.mu.Unlock()
	n.runtimes.init()
	n.runtimes.broken[step+" "+node] = message
}

// InstallSteps returns "STEP NODE" for each pod of stm install that has changed a node since the last call.
func (n *Nodes) InstallSteps() (steps []string) {
	n.runtimes.mu.Lock()
	defer n.runtimes.mu.Unlock()
	steps, n.runtimes.steps = n.runtimes.steps, nil
	return steps
}

func (r *runtimes) init() {
	if r.settings == nil {
		r.settings, r.fetched, r.broken = map[string]nodeconfig.Settings{}, map[string]bool{}, map[string]string{}
		r.redirects = map[string]*redirects{}
	}
}

func (w *worker) runInstallPod(ctx context.Context, pod *corev1.Pod) {
	message, stuck, err := w.installStep(ctx, pod)
	switch {
	case stuck:
		w.report(func(s *state) { s.container = waiting("ErrImagePull", err.Error()) })
		<-ctx.Done()
	case err != nil:
		w.report(func(s *state) { s.exit(1, err.Error()) })
	default:
		w.report(func(s *state) { s.exit(0, message) })
	}
}

func (w *worker) installStep(ctx context.Context, pod *corev1.Pod) (message string, stuck bool, err error) {
	r, step, name := &w.nodes.runtimes, pod.Labels[nodepod.InstallLabel], w.node.name
	r.mu.Lock()
	defer r.mu.Unlock()
	r.init()
	if container := pod.Spec.Containers[0]; step != nodepod.InstallFetch && (!r.fetched[name] || container.ImagePullPolicy == corev1.PullAlways) {
		if _, err := w.nodes.mirrorOf(name).pull(ctx, container.Image); err != nil {
			return "", true, err
		}
		r.fetched[name] = true
	}
	switch broken := r.broken[step+" "+name]; {
	case broken != "":
		err = errors.New(broken)
	case step == nodepod.InstallFetch:
		err = w.fetchWithCtr(ctx, pod)
	case step == nodepod.InstallSetUp:
		message, err = w.pointContainerd(ctx, pod)
	}
	return message, false, err
}

func (n *Nodes) mirrorOf(node string) Mirror {
	if s, ok := n.runtimes.settings[node]; ok || n.runtimes.ordinary {
		return n.opts.Mirror.with(s.CA, authn.AuthConfig{Username: s.Username, Password: s.Password})
	}
	return n.opts.Mirror
}

func (m Mirror) with(ca string, login authn.AuthConfig) Mirror {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca))
	m.Transport = &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
	m.Auth = authn.FromConfig(login)
	return m
}

func (w *worker) fetchWithCtr(ctx context.Context, pod *corev1.Pod) error {
	secret, err := w.nodes.client.CoreV1().Secrets(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	var hosts struct {
		Host map[string]struct {
			CA     string
			Header struct{ Authorization string }
		}
	}
	if err := toml.Unmarshal(secret.Data["hosts.toml"], &hosts); err != nil {
		return err
	}
	host, command := hosts.Host["https://"+w.nodes.opts.Mirror.Host], pod.Spec.Containers[0].Command
	mirror := w.nodes.opts.Mirror.with(string(secret.Data[host.CA]), authn.AuthConfig{Auth: strings.TrimPrefix(host.Header.Authorization, "Basic ")})
	if _, err := mirror.pull(ctx, command[len(command)-1]); err != nil {
		return fmt.Errorf("ctr: %w", err)
	}
	r := &w.nodes.runtimes
	r.fetched[w.node.name], r.steps = true, append(r.steps, nodepod.InstallFetch+" "+w.node.name)
	return nil
}

func (w *worker) pointContainerd(ctx context.Context, pod *corev1.Pod) (string, error) {
	env, err := w.environment(ctx, pod)
	if err != nil {
		return "", err
	}
	var s nodeconfig.Settings
	if err := json.Unmarshal([]byte(env[nodeconfig.SettingsVariable]), &s); err != nil || !slices.Equal(pod.Spec.Containers[0].Args, []string{nodeconfig.Command}) {
		return "", errors.Join(errors.New("this is not the pod of updater "+nodeconfig.Command), err)
	}
	for _, image := range []string{s.SandboxImage, s.Proof} {
		if _, err := w.nodes.opts.Mirror.with(s.CA, authn.AuthConfig{Username: s.Username, Password: s.Password}).pull(ctx, image); err != nil && image != "" {
			return "", err
		}
	}
	r, result := &w.nodes.runtimes, nodeconfig.Result{}
	if s.Proof = ""; !reflect.DeepEqual(r.settings[w.node.name], s) {
		result = nodeconfig.Result{Changed: 1, Restarted: true}
		r.settings[w.node.name], r.steps = s, append(r.steps, nodepod.InstallSetUp+" "+w.node.name)
	}
	result.NoLogin = s.DropLogin
	own := r.redirectsOf(w.node.name)
	own.byHand = false
	for _, registry := range s.Redirected {
		own.registries[registry] = true
	}
	text, err := json.Marshal(result)
	return string(text), err
}
