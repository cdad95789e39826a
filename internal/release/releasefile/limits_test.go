package releasefile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

// numbered repeats a format, which gets each number from 1 and the one before it.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i+1, i)
	}
	return text.String()
}

func TestCountsAreAcceptedUpToTheirLimits(t *testing.T) {
	others := numbered("- {name: s%d-%d, namespace: ns, chart: c}\n", 101)
	for _, tt := range []struct {
		around, entry string
		limit         int
	}{
		{"services: [%s]", "{name: s%d-%d, namespace: ns, chart: c},", 500},
		{"remove: [%s]", "{name: s%d-%d, namespace: ns},", 500},
		{"images: [%s]", "{ref: 'example.com/team/app%d:%d', from: 'oci:images:app'},", 5000},
		{"services:\n" + others + service("a", "dependsOn: [%s]"), "s%d-%d,", 100},
		{"nodeConfig: {name: a, namespace: ns, chart: c, imageValues: [%s]}", "v%d-%d.yaml,", 32},
		{"kubernetes: {version: 1.34.3, programs: {%s}}", "linux/a%d: ./%d,", 16},
		{"kubernetes: {version: 1.34.3, images: [%s]}", "{ref: 'a%d:%d'},", 100},
		{"services:" + service("a", "values: {%s}"), "k%d: %d,", 1000},
	} {
		if _, err := releasefile.Parse(fmt.Appendf(nil, head+tt.around, numbered(tt.entry, tt.limit))); err != nil {
			t.Errorf("%d of %s: %v", tt.limit, tt.entry, err)
		}
		_, err := releasefile.Parse(fmt.Appendf(nil, head+tt.around, numbered(tt.entry, tt.limit+1)))
		if want := fmt.Sprintf("over the limit of %d", tt.limit); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%d of %s gave %v, want %q", tt.limit+1, tt.entry, err, want)
		}
	}
}

func TestASmallFileCannotGrowLarge(t *testing.T) {
	long := strings.Repeat("x", 100<<10)
	values := func(text string) string { return head + "services:" + service("a", "values: {"+text+"}") }
	for name, tt := range map[string]struct{ text, want string }{
		"aliases of aliases":  {values("a0: &a0 [x], " + numbered("a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d, *a%[2]d],", 30)), "limit of 8 MiB"},
		"merges of merges":    {values("a0: &a0 {x: 1}, " + numbered("a%[1]d: &a%[1]d {<<: [*a%[2]d, *a%[2]d]},", 40)), "limit of 8 MiB"},
		"a long text, often":  {values("a: &a " + long + ", b: [" + strings.Repeat("*a,", 90) + "]"), "limit of 8 MiB"},
		"across services":     {values("a: &a "+long) + numbered(service("s%d-%d", "values: {a: *a}"), 90), "limit of 8 MiB"},
		"nesting":             {values("a: " + strings.Repeat("[", 100) + strings.Repeat("]", 100)), "limit of 100 levels"},
		"nesting by aliases":  {values("a0: &a0 [x], " + numbered("a%[1]d: &a%[1]d [*a%[2]d],", 100)), "limit of 100 levels"},
		"one key, often":      {values(strings.Repeat("a,", 1000)), `mapping key "a" already defined`},
		"a template as a key": {values("a: {{ .Values.a }}"), "a key must be one piece of text"},
		"a tag directive":     {"%TAG ! tag:" + long + "\n---\n" + head, "%TAG"},
	} {
		if _, err := releasefile.Parse([]byte(tt.text)); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: got %.200v, want an error with %q", name, err, tt.want)
		}
	}
}
