package pullcheck

import (
	"maps"
	"slices"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

const provedMark = "=proved"

// standing is a node's v1.RedirectsAnnotation: the registries that have been seen to there, and for each whether a pull has proved it.
type standing map[string]bool

func standingOf(n kubeadm.Node) standing {
	s := standing{}
	for entry := range strings.SplitSeq(n.Annotations[v1.RedirectsAnnotation], ",") {
		if registry, proved := strings.CutSuffix(strings.TrimSpace(entry), provedMark); registry != "" {
			s[registry] = proved
		}
	}
	return s
}

func (s standing) proved(registry, _ string) bool { return s[registry] }

// lacks returns the names that have yet to be seen to or, if a proof is wanted, proved.
func (s standing) lacks(names Names, prove bool) Names {
	return names.only(func(registry, image string) bool {
		proved, seen := s[registry]
		return !seen || prove && image != "" && !proved
	})
}

func (s standing) String() string {
	entries := slices.Sorted(maps.Keys(s))
	for i, registry := range entries {
		if s[registry] {
			entries[i] += provedMark
		}
	}
	return strings.Join(entries, ",")
}
