package helm

import (
	"regexp"
	"slices"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/util/sets"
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
