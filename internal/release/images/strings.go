package images

import (
	"cmp"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxNesting bounds files within strings within files, as each level is read once more.
const maxNesting = 4

// nested matches the texts that may have more structure than keys and their values on one line.
var nested = regexp.MustCompile(`\n|^[{\[]|^[\w.-]+: [{\[]`)

func (s *scanner) scalar(node *yaml.Node, at place) {
	if at.variable || at.argument {
		s.expanded(node.Value, at)
	}
	if s.scalars[node] == nil && !strings.ContainsAny(node.Value, ":=") {
		return
	}
	if in := s.scalarOf(node, at); (!in.runtime || at.fixed && node.Anchor != "") && at.hint != saysCredential && !s.embedded(in, at) {
		s.words(in, at)
	}
}

// embedded reads a string as YAML or JSON, and reports whether it is that.
func (s *scanner) embedded(in *scalar, at place) bool {
	text, _ := in.trimmed()
	if at.document.depth >= maxNesting || !nested.MatchString(text) {
		return false
	}
	inner := &document{text: in.value, parent: in, depth: at.document.depth + 1}
	roots, err := inner.parse()
	if err != nil || !structured(roots) {
		return false
	}
	// An alias may have led here before, and the string has room for the edits of one reading.
	at.fixed = at.fixed || in.inner != nil
	in.inner, at.document = cmp.Or(in.inner, inner), inner
	at.container, at.variable, at.argument = false, false, false
	for _, root := range roots {
		s.walk(root, at)
	}
	return true
}

// words reads a string as text: a script, a list, or a file of settings in any syntax.
func (s *scanner) words(in *scalar, at place) {
	group := &siblings{at: at}
	for t := range tokens(in.value) {
		here := at.of(t)
		// The caller has seen a lone flag beside its siblings. And as a text does not show where they end, a complete name joins none.
		if t.key != "" && !t.whole && (here.hint != saysImage || !hasOwnTag(t.text)) {
			group.add(t.key, t.text, here)
		}
		if strings.Contains(t.text, ":") {
			s.token(in, t, here)
		}
	}
	s.join(group)
}

// of is the place of a word within a string.
func (at place) of(t token) place {
	at.hint = hintOf(words(t.key), at.hint)
	return at
}
