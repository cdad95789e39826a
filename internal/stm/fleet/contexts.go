// Package fleet works on the clusters of several kubeconfig contexts, and updates them in waves.
// It keeps no state: where a rollout stands is read from the clusters each time.
package fleet

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/base/shell"
)

// Select returns the contexts that the patterns name, in the patterns' order, and those of one pattern by name.
func Select(contexts, patterns []string) (names []string, err error) {
	contexts = slices.Sorted(slices.Values(contexts))
	for _, pattern := range patterns {
		if pattern = strings.TrimSpace(pattern); pattern == "" {
			return nil, errors.New("a context's name is empty")
		}
		found := matches(contexts, pattern)
		if len(found) == 0 {
			return nil, fmt.Errorf("no context matches %q", pattern)
		}
		for _, name := range found {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

// matches differs from path.Match in that a star crosses slashes, which many contexts have in their names.
func matches(contexts []string, pattern string) []string {
	if slices.Contains(contexts, pattern) {
		return []string{pattern}
	}
	expression, err := regexp.Compile("^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern)) + "$")
	return slices.DeleteFunc(slices.Clone(contexts), func(name string) bool { return err != nil || !expression.MatchString(name) })
}

// commandFor is a command of stm for one context, as it can be pasted into a shell.
func commandFor(command, context string) string {
	return "stm " + command + " --context " + shell.Word(context)
}
