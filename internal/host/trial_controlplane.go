package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/addon"
)

// flagRefusal matches the complaints that do not depend on the container, and that quote no value but a feature gate's.
var flagRefusal = regexp.MustCompile(`unknown (shorthand )?flag|not defined|feature gate|depends on features`)

// controlPlaneBehind is also true for a manifest whose tag is no version.
func controlPlaneBehind(target string) bool {
	text, err := os.ReadFile(manifest("kube-apiserver"))
	m := apiServerTag.FindSubmatch(text)
	return err == nil && (m == nil || string(m[1]) != "v"+target && !isNewer(text, target))
}

// controlPlane is what the trial of the static pods needs to know.
type controlPlane struct {
	// config is the ClusterConfiguration, endpoint the API server's "HOST:PORT", and runtime the CRI socket.
	config, endpoint, runtime string
	// fetch copies the binary of an image to a file.
	fetch func(ctx context.Context, image hosttask.Image, file string) error
}

func (tr trial) runningControlPlane(ctx context.Context, logins credentials.Store) []error {
	mirror, err := registry.New(registry.Options(registryOf(tr.task, logins)))
	if err != nil {
		return []error{fmt.Errorf("the control plane (%w)", err)}
	}
	defer mirror.Close()
	cp := controlPlane{fetch: func(ctx context.Context, image hosttask.Image, file string) error {
		return fetchBinary(ctx, mirror, image, file)
	}}
	server, podErr := readPod(manifest("kube-apiserver"))
	cp.endpoint = server.Annotations[addon.EndpointAnnotation]
	cp.runtime, err = KubeletRuntime()
	if err := errors.Join(podErr, err, asAdmin(ctx, func(c kubernetes.Interface) error {
		config, err := c.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kubeadm-config", metav1.GetOptions{})
		if err == nil {
			cp.config = config.Data["ClusterConfiguration"]
		}
		return err
	})); err != nil {
		return []error{fmt.Errorf("the control plane (%w)", err)}
	}
	return tr.controlPlane(ctx, cp)
}

// controlPlane goes by the manifests that the new kubeadm would write. Those that run may have flags which it drops.
func (tr trial) controlPlane(ctx context.Context, cp controlPlane) (outcomes []error) {
	manifests, err := tr.futureManifests(ctx, cp)
	if err != nil {
		return []error{fmt.Errorf("the control plane (%w)", err)}
	}
	for _, image := range tr.task.Images {
		if name, _ := componentOf(image); slices.Contains(controlPlanePods, name) {
			outcomes = append(outcomes, tr.component(ctx, cp, image, filepath.Join(manifests, name+".yaml")))
		}
	}
	return outcomes
}

func (tr trial) futureManifests(ctx context.Context, cp controlPlane) (dir string, err error) {
	dir, input := filepath.Join(tr.scratch, "manifests"), filepath.Join(tr.scratch, "kubeadm.yaml")
	text, err := tr.initConfig(cp)
	if err := errors.Join(err, os.MkdirAll(dir, 0o700), os.WriteFile(input, text, 0o600)); err != nil {
		return "", err
	}
	phases := [][]string{{"control-plane", "all"}}
	if imageOf(tr.task, "etcd") != "" {
		phases = append(phases, []string{"etcd", "local"})
	}
	for _, phase := range phases {
		command := slices.Concat([]string{tr.binary("kubeadm"), "init", "phase"}, phase, []string{"--dry-run", "--config=" + input})
		if output, err := tr.run(ctx, []string{"KUBEADM_INIT_DRYRUN_DIR=" + dir}, command...); err != nil {
			return "", errors.New(reasonFor(output, err))
		}
	}
	return dir, nil
}

// initConfig is the cluster's configuration on the new version, as "kubeadm init" takes it.
func (tr trial) initConfig(cp controlPlane) ([]byte, error) {
	var cluster map[string]json.RawMessage
	if yaml.Unmarshal([]byte(cp.config), &cluster) != nil || cluster == nil {
		return nil, errors.New("kubeadm-config has no valid ClusterConfiguration")
	}
	address, port, err := net.SplitHostPort(cp.endpoint)
	if err != nil {
		return nil, errors.New("the API server's manifest does not name its endpoint")
	}
	cluster["kubernetesVersion"] = json.RawMessage(strconv.Quote("v" + tr.task.Version))
	// These are kubeadm's own. An upgrade passes over one that is gone, where init fails.
	delete(cluster, "featureGates")
	text, err := yaml.Marshal(cluster)
	return fmt.Appendf(text, `---
apiVersion: %s
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: %q, bindPort: %s}
nodeRegistration: {name: %q, criSocket: %q}
patches: {directory: %q}
`, cluster["apiVersion"], address, port, tr.task.Node, cp.runtime, tr.task.PatchesDir), err
}

// component asks for the version, which a binary tells once it has read its flags, and before it does anything else.
func (tr trial) component(ctx context.Context, cp controlPlane, image hosttask.Image, manifest string) error {
	name, tag := componentOf(image)
	binary := filepath.Join(tr.scratch, name)
	defer func() { _ = os.Remove(binary) }()
	flags, err := flagsOf(manifest, name)
	if err == nil {
		err = cp.fetch(ctx, image, binary)
	}
	if err != nil {
		return fmt.Errorf("%s (%w)", name, err)
	}
	// Coming first, the flag cannot be taken for another one's value.
	output, err := tr.run(ctx, nil, append([]string{binary, "--version"}, flags...)...)
	if err == nil {
		return nil
	}
	if complaints := complaintsIn(output); len(complaints) > 0 && flagRefusal.MatchString(complaints[0]) {
		return refusal{fmt.Errorf("%s %s would not start: %s; fix its extraArgs in ConfigMap kube-system/kubeadm-config, or its patch", name, tag, complaints[0])}
	}
	return fmt.Errorf("%s (%w)", name, err)
}

// flagsOf leaves out those with a variable, which only the kubelet can fill in.
func flagsOf(manifest, name string) ([]string, error) {
	pod, err := readPod(manifest)
	if err != nil {
		return nil, err
	}
	for _, c := range pod.Spec.Containers {
		if command := slices.Concat(c.Command, c.Args); len(command) > 0 && filepath.Base(command[0]) == name {
			return slices.DeleteFunc(command[1:], func(arg string) bool { return strings.Contains(arg, "$(") }), nil
		}
	}
	return nil, errors.New("a patch gives it another command")
}

func readPod(manifest string) (pod corev1.Pod, err error) {
	text, err := os.ReadFile(manifest)
	if err == nil && yaml.Unmarshal(text, &pod) != nil {
		err = fmt.Errorf("%s is no valid pod", manifest)
	}
	return pod, err
}
