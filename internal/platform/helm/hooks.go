package helm

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

var (
	word = regexp.MustCompile(`[a-z0-9]([-a-z0-9.]*[a-z0-9])?`)
	// shortNames are kubectl's, for the kinds that have immutable fields.
	shortNames = map[string]string{"Deployment": "deploy", "StatefulSet": "sts", "DaemonSet": "ds", "Service": "svc", "ConfigMap": "cm", "StorageClass": "sc"}
)

func wordsOf(text string) sets.Set[string] {
	return sets.New(word.FindAllString(strings.ToLower(text), -1)...)
}

func isHook(o object) bool { return o.Annotations[release.HookAnnotation] != "" }

// hookEvents returns the events around the next revision.
func (h history) hookEvents() (before, after release.HookEvent) {
	if h.last() == nil {
		return release.HookPreInstall, release.HookPostInstall
	}
	return release.HookPreUpgrade, release.HookPostUpgrade
}

// hooksAt returns those of the objects that are hooks of an event.
func hooksAt(event release.HookEvent, objects []object) []object {
	return slices.DeleteFunc(slices.Clone(objects), func(o object) bool {
		return !wordsOf(o.Annotations[release.HookAnnotation]).Has(event.String())
	})
}

// deletedFirst reports whether Helm deletes the hook of the last revision before it creates the new one.
func deletedFirst(hook object) bool {
	policies := wordsOf(hook.Annotations[release.HookDeleteAnnotation])
	return hook.Kind != crdKind && (len(policies) == 0 || policies.Has(release.HookBeforeHookCreation.String()))
}

// mayDelete reports whether a hook speaks of deleting objects of a kind: in its command, its script or the role that it needs for that.
func mayDelete(hooks []object, kind string) bool {
	singular := strings.ToLower(kind)
	names := []string{singular, singular + "s", singular + "es", shortNames[kind]}
	return slices.ContainsFunc(hooks, func(hook object) bool {
		// Its own kind is no mention.
		words := wordsOf(ownKind.ReplaceAllString(hook.text, ""))
		for w := range words {
			resource, _, _ := strings.Cut(w, ".")
			if slices.Contains(names, resource) {
				return words.HasAny("delete", "deletecollection")
			}
		}
		return false
	})
}

// deletion matches kubectl's command, with any flags before the kinds.
var deletion = regexp.MustCompile(`\bdelete\s+(?:(?:-n|--namespace|-l|--selector)\s+\S+\s+|-\S+\s+)*([\w.,-]+)`)

// notCode matches a script's lines of comment, and the breaks within a line.
var notCode = regexp.MustCompile(`(?m)^\s*#.*$|\\\n`)

// dataResources are kubectl's names for the dataKinds.
var dataResources = regexp.MustCompile(`(?:^|,)(pvcs?|persistentvolumeclaims?|pvs?|persistentvolumes?|crds?|customresourcedefinitions?|ns|namespaces?)(?:[,.]|$)`)

// destroys returns the command by which a Job or a Pod deletes data, such as "delete pvc", or "".
// It also reads the scripts in those ConfigMaps of the release that the hook mounts.
func destroys(hook object, others []object) string {
	var workload struct {
		Spec struct {
			corev1.PodSpec
			Template corev1.PodTemplateSpec
		}
	}
	if hook.Kind != "Job" && hook.Kind != "Pod" || yaml.Unmarshal([]byte(hook.text), &workload) != nil {
		return ""
	}
	pod, template := workload.Spec.PodSpec, workload.Spec.Template.Spec
	var scripts []string
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers, template.InitContainers, template.Containers) {
		scripts = append(scripts, strings.Join(slices.Concat(c.Command, c.Args), " "))
	}
	for _, o := range others {
		var config corev1.ConfigMap
		mounted := func(v corev1.Volume) bool {
			return o.Kind == "ConfigMap" && v.ConfigMap != nil && v.ConfigMap.Name == o.Name
		}
		if slices.ContainsFunc(slices.Concat(pod.Volumes, template.Volumes), mounted) && yaml.Unmarshal([]byte(o.text), &config) == nil {
			scripts = append(scripts, slices.Sorted(maps.Values(config.Data))...)
		}
	}
	for _, kinds := range deletion.FindAllStringSubmatch(strings.ToLower(notCode.ReplaceAllString(strings.Join(scripts, ";\n"), " ")), -1) {
		if match := dataResources.FindStringSubmatch(kinds[1]); match != nil {
			return "delete " + match[1]
		}
	}
	return ""
}

// mayCreate reports whether a hook speaks of creating an object of that name.
func mayCreate(hooks []object, name string) bool {
	return slices.ContainsFunc(hooks, func(hook object) bool {
		words := wordsOf(hookMarks.ReplaceAllString(hook.text, ""))
		return words.Has(name) && words.HasAny("create", "apply")
	})
}

// hookMarks are what a hook says of itself.
var hookMarks = regexp.MustCompile(`\b(?:namespace|serviceAccountName|priorityClassName|runtimeClassName)"?: *"?[\w.-]+`)

var ownKind = regexp.MustCompile(`\bkind"?: *"?\w+`)

func mentions(hooks []object, texts ...string) bool {
	return slices.ContainsFunc(hooks, func(hook object) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(hook.text, text) })
	})
}
