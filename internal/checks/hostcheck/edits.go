package hostcheck

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
)

// edits names what a static pod has from neither kubeadm nor its configuration.
// What only the configuration has is no loss: that is how a change reaches the nodes.
type edits struct {
	flags, volumes, variables, others []string
	// proxies are variables that kubeadm may have copied from the environment in which it last ran.
	proxies []string
}

func (c component) edits(pod corev1.Pod) edits {
	var found edits
	spec := pod.Spec
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		if container.Name != c.name {
			found.others = append(found.others, "the container "+container.Name)
			continue
		}
		if command := slices.Concat(container.Command, container.Args); len(command) > 0 && path.Base(command[0]) == c.name {
			c.compareFlags(parseFlags(command[1:]), &found)
		} else {
			found.others = append(found.others, "the command")
		}
		c.compareVariables(container.Env, &found)
		found.others = append(found.others, c.tuning(pod, container)...)
		found.volumes = c.foreignVolumes(container.VolumeMounts, spec.Volumes)
	}
	if len(spec.HostAliases) > 0 {
		found.others = append(found.others, "hostAliases")
	}
	return found
}

func (c component) compareFlags(have flags, found *edits) {
	for name, values := range have {
		own, isOwn := c.flags[name]
		foreign := func(value string) bool {
			return !slices.Contains(own, value) && !slices.Contains(c.extras.Args[name], value) && !merged(value, own, c.extras.Args[name])
		}
		if anyValue := isOwn && len(own) == 0; !anyValue && slices.ContainsFunc(values, foreign) {
			found.flags = append(found.flags, "--"+name)
		}
	}
	for _, name := range c.always {
		if have[name] == nil && c.extras.Args[name] == nil {
			found.others = append(found.others, "the removal of --"+name)
		}
	}
}

// merged is true for an extra argument that kubeadm has put before or after its own value, as a mergeMethod asks from 1.37 on.
func merged(value string, own, extra []string) bool {
	return slices.ContainsFunc(own, func(base string) bool {
		return slices.ContainsFunc(extra, func(part string) bool { return value == base+part || value == part+base })
	})
}

// parseFlags reads "--name=value", "--name value" and "--name". It never takes a part of a value for a name.
func parseFlags(args []string) flags {
	parsed := flags{}
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			continue
		}
		name, value := strings.TrimLeft(args[i], "-"), "true"
		if end := strings.IndexAny(name, "= \t\n"); end >= 0 {
			name, value = name[:end], name[end+1:]
		} else if i+1 < len(args) && !strings.HasPrefix(args[i+1], "--") {
			i++
			value = args[i]
		}
		parsed[name] = append(parsed[name], value)
	}
	return parsed
}

func (c component) compareVariables(have []corev1.EnvVar, found *edits) {
	for _, variable := range have {
		switch {
		case slices.ContainsFunc(c.extras.Envs, func(e corev1.EnvVar) bool {
			// The API server adds defaults to a valueFrom.
			return e.Name == variable.Name && e.Value == variable.Value && (e.ValueFrom == nil) == (variable.ValueFrom == nil)
		}):
		case c.name != "etcd" && strings.HasSuffix(strings.ToLower(variable.Name), "_proxy"):
			found.proxies = append(found.proxies, variable.Name)
		default:
			found.variables = append(found.variables, variable.Name)
		}
	}
}

// foreignVolumes compares paths, as a volume's name makes no difference to the component.
func (c component) foreignVolumes(mounts []corev1.VolumeMount, volumes []corev1.Volume) (names []string) {
	known := map[mount]bool{}
	for _, p := range c.paths {
		known[mount{p, p}.clean()] = true
	}
	for _, m := range c.extras.Volumes {
		known[m.clean()] = true
	}
	for _, m := range mounts {
		if !slices.ContainsFunc(volumes, func(v corev1.Volume) bool {
			return v.Name == m.Name && v.HostPath != nil && known[mount{v.HostPath.Path, m.MountPath}.clean()]
		}) {
			names = append(names, m.Name)
		}
	}
	return names
}

// limitRanged marks a mirror pod to which admission has added resources that the static pod does not have.
const limitRanged = "kubernetes.io/limit-ranger"

// requests are the only resources that kubeadm gives.
var requests = map[string]corev1.ResourceList{
	"kube-apiserver":          {corev1.ResourceCPU: resource.MustParse("250m")},
	"kube-controller-manager": {corev1.ResourceCPU: resource.MustParse("200m")},
	"kube-scheduler":          {corev1.ResourceCPU: resource.MustParse("100m")},
	"etcd":                    {corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("100Mi")},
}

// tuning names the settings of a component's container that differ from kubeadm's, and that only a patch can keep.
func (c component) tuning(pod corev1.Pod, container corev1.Container) (names []string) {
	own := corev1.ResourceRequirements{Requests: requests[c.name]}
	_, ranged := pod.Annotations[limitRanged]
	grace := pod.Spec.TerminationGracePeriodSeconds
	onlySeccomp := &corev1.PodSecurityContext{SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}}
	for _, field := range []struct {
		name   string
		edited bool
	}{
		{"resources", !ranged && !equality.Semantic.DeepEqual(container.Resources, own)},
		{"livenessProbe", probeEdited(container.LivenessProbe, 10, 8)},
		{"readinessProbe", container.ReadinessProbe != nil && probeEdited(container.ReadinessProbe, 1, 3)},
		// Its failureThreshold follows a timeout of kubeadm's that the cluster does not store.
		{"startupProbe", container.StartupProbe == nil || probeEdited(container.StartupProbe, 10, container.StartupProbe.FailureThreshold)},
		{"securityContext", !c.rootless && (container.SecurityContext != nil || !equality.Semantic.DeepEqual(pod.Spec.SecurityContext, onlySeccomp))},
		{"lifecycle", container.Lifecycle != nil},
		{"terminationGracePeriodSeconds", grace != nil && *grace != corev1.DefaultTerminationGracePeriodSeconds},
		{"dnsConfig", pod.Spec.DNSConfig != nil},
	} {
		if field.edited {
			names = append(names, field.name)
		}
	}
	return names
}

func probeEdited(p *corev1.Probe, period, failures int32) bool {
	return p == nil || p.HTTPGet == nil || p.InitialDelaySeconds > period || p.TimeoutSeconds != 15 || p.PeriodSeconds != period || p.FailureThreshold != failures
}
