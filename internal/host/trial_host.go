package host

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shturval-updater/shturval-updater/internal/base/shell"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

// This file has what a kubelet refuses only after its lock, and so no run of it can show.

var (
	// A kubelet drops a static pod that refers to an API object: by default, and then whatever its feature gates say.
	noReferencesByDefault, noReferences = version.MajorMinor(1, 34), version.MajorMinor(1, 37)
	referencesAllowed                   = regexp.MustCompile(`PreventStaticPodAPIReferences"?[=:] ?false`)

	boundedIDs = version.MustParseGeneric("1.36.7")
)

func reaches(t hosttask.Task, v *version.Version) bool {
	target, err := version.ParseGeneric(t.Version)
	return err == nil && target.AtLeast(v)
}

// staticPods finds one that runs today, such as the holder of the API server's address, and that the new kubelet would drop.
// The API server has no mirror pod of it.
func (tr trial) staticPods(ctx context.Context, k kubelet, args []string, dir string) error {
	running, err := binaryVersion(ctx, k.binary)
	if err != nil {
		return fmt.Errorf("the static pods (%w)", err)
	}
	config, _ := os.ReadFile(shell.FlagValue(args, "--config")) // There may be none.
	allowed := referencesAllowed.MatchString(strings.Join(args, " ") + " " + string(config))
	if loses := running.LessThan(noReferencesByDefault) && reaches(tr.task, noReferencesByDefault) || allowed && reaches(tr.task, noReferences); !loses {
		return nil
	}
	files, _ := filepath.Glob(filepath.Join(dir, "[^.]*")) // The pattern is valid.
	for _, file := range files {
		// What is no pod does not run today either.
		if pod, err := readPod(file); err == nil && apiReference(pod.Spec) != "" {
			return refusal{fmt.Errorf("the kubelet %s would not run the static pod in %s, which refers to %s; take that out", tr.task.Version, file, apiReference(pod.Spec))}
		}
	}
	return nil
}

// apiReference knows those with which a static pod can run at all, as it gets none of the objects.
func apiReference(pod corev1.PodSpec) string {
	inVariable := func(e corev1.EnvVar) bool {
		return e.ValueFrom != nil && (e.ValueFrom.SecretKeyRef != nil || e.ValueFrom.ConfigMapKeyRef != nil)
	}
	inContainer := func(c corev1.Container) bool { return len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Env, inVariable) }
	switch {
	case pod.ServiceAccountName != "", pod.DeprecatedServiceAccount != "":
		return "a ServiceAccount"
	case len(pod.ImagePullSecrets) > 0, slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), inContainer),
		slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Secret != nil || v.ConfigMap != nil }):
		return "a Secret or a ConfigMap"
	}
	return ""
}

// subordinateIDs asks as the kubelet does. Hardly any host has a range for it.
func (tr trial) subordinateIDs(ctx context.Context) error {
	if !reaches(tr.task, boundedIDs) {
		return nil
	}
	var (
		index, user  string
		first, count uint64
	)
	answer, _ := Ask(ctx, "getsubids", "kubelet")
	if fields, _ := fmt.Sscan(answer, &index, &user, &first, &count); fields == 4 && first+count > math.MaxUint32 {
		return refusal{fmt.Errorf("the kubelet %s would not start on this node: its range of subordinate IDs reaches 2^32-1; "+
			"shorten it by 65536 in /etc/subuid and /etc/subgid", tr.task.Version)}
	}
	return nil
}
