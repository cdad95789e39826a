package kubebinary

import (
	"regexp"
	"slices"
)

// constants are the strings that some functions use. Go stores strings end to end, so it takes the code to tell
// where one stops: a function has either the address of a header, or that of the text and, near it, the length.
type constants struct {
	*code
	bodies [][]operand
}

// constants passes over a function that is not there, as the compiler may have merged it into its caller.
func (c *code) constants(functions ...string) constants {
	found := constants{code: c}
	for _, name := range functions {
		found.bodies = append(found.bodies, c.functions[name])
	}
	return found
}

// whole returns the strings that have a header and match the pattern.
func (c constants) whole(pattern *regexp.Regexp) (found []string) {
	for _, o := range slices.Concat(c.bodies...) {
		if o.address {
			found = append(found, c.stringAt(o.value))
		}
	}
	return distinct(found, pattern)
}

// matching returns every string that fits the pattern, trying as its length each number within reach of its address.
func (c constants) matching(pattern *regexp.Regexp, reach int) []string {
	found := c.whole(pattern)
	for _, body := range c.bodies {
		for _, start := range body {
			for _, length := range body {
				if start.address && !length.address && max(start.position-length.position, length.position-start.position) <= reach {
					found = append(found, c.text(start.value, length.value))
				}
			}
		}
	}
	return distinct(found, pattern)
}

// starting counts the different strings that begin with prefix.
func (c constants) starting(prefix string) int {
	addresses := map[uint64]bool{}
	for _, o := range slices.Concat(c.bodies...) {
		if o.address && c.text(o.value, uint64(len(prefix))) == prefix {
			addresses[o.value] = true
		}
	}
	return len(addresses)
}

func distinct(texts []string, pattern *regexp.Regexp) []string {
	texts = slices.DeleteFunc(texts, func(text string) bool { return !pattern.MatchString(text) })
	slices.Sort(texts)
	return slices.Compact(texts)
}
