package etcdsnapshot

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/base/shell"
)

// staticPod is the container of a control plane component, with the volumes of its pod.
type staticPod struct {
	container corev1.Container
	volumes   []corev1.Volume
}

func readStaticPod(file string) (staticPod, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return staticPod{}, err
	}
	var pod corev1.Pod
	if err := yaml.Unmarshal(text, &pod); err != nil {
		return staticPod{}, fmt.Errorf("read %s: %w", file, err)
	}
	// kubeadm names the file after the container. A patch may have put a sidecar first.
	name := strings.TrimSuffix(path.Base(file), ".yaml")
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == name })
	if i < 0 {
		return staticPod{}, fmt.Errorf("%s has no container named %s", file, name)
	}
	return staticPod{pod.Spec.Containers[i], pod.Spec.Volumes}, nil
}

// flag returns the last value, as the component would.
func (p staticPod) flag(name string) string {
	return shell.FlagValue(slices.Concat(p.container.Command, p.container.Args), "--"+name)
}

func (p staticPod) list(name string) []string {
	return strings.FieldsFunc(p.flag(name), func(r rune) bool { return r == ',' })
}

// hostFile returns where the host has the file that a flag names in the container.
func (p staticPod) hostFile(flag string) string {
	file := p.flag(flag)
	onHost, deepest := file, ""
	for _, mount := range p.container.VolumeMounts {
		at := path.Clean(mount.MountPath)
		i := slices.IndexFunc(p.volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.HostPath != nil })
		if i >= 0 && len(at) > len(deepest) && strings.HasPrefix(file+"/", at+"/") {
			onHost, deepest = path.Join(p.volumes[i].HostPath.Path, mount.SubPath, file[len(at):]), at
		}
	}
	return onHost
}
