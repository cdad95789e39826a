// Package fuzzing damages texts in ways that a rapid seed decides, so that plain `go test` fuzzes the readers.
package fuzzing

import (
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// tokens mean something in YAML, in JSON or in a version.
var tokens = []string{
	"\n", "\r\n", "\t", " ", "  ", "\uFEFF", "\u00a0", "\u2028", "\x00", "\xff", "---\n", "...\n", "# ", "- ", ": ", "? ", ",",
	"{", "}", "[", "]", "{}", "[]", `"`, "'", `\`, "|\n", ">-\n", "&a ", "*a", "<<: *a\n", "!!str ", "!!binary ", "!x ",
	"null", "~", "yes", "0", "1", "010", "1e9", ".nan", "v", ".", "-rc.1", "+b", "x", "||", ">=", "../", "@",
}

// Mutate returns one of the seeds after a few edits.
func Mutate(t *rapid.T, seeds []string) []byte {
	text := rapid.SampledFrom(seeds).Draw(t, "seed")
	for range rapid.IntRange(1, 3).Draw(t, "edits") {
		text = edit(t, text)
	}
	return []byte(text)
}

func edit(t *rapid.T, text string) string {
	start := position(t, len(text)+1)
	end := min(len(text), start+rapid.IntRange(0, 8).Draw(t, "length"))
	lines := strings.SplitAfter(text, "\n")
	line := position(t, len(lines))
	switch rapid.IntRange(0, 4).Draw(t, "kind") {
	case 0:
		return text[:start] + rapid.SampledFrom(tokens).Draw(t, "token") + text[start:]
	case 1:
		return text[:start] + rapid.SampledFrom(tokens).Draw(t, "token") + text[end:]
	case 2:
		return text[:start] + text[end:]
	case 3:
		return strings.Join(slices.Delete(lines, line, line+1), "")
	}
	return strings.Join(slices.Insert(lines, position(t, len(lines)), lines[line]), "")
}

// position spreads rapid's numbers, which favour small ones, over the whole text.
func position(t *rapid.T, count int) int {
	const prime = 2654435761
	return int(uint64(rapid.Uint32().Draw(t, "position")) * prime % uint64(count))
}
