package images

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxNesting bounds files within strings within files, as each level is read once more.
const maxNesting = 4

func (s *scanner) scalar(node *yaml.Node, at place) {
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
	if at.document.depth >= maxNesting || !strings.Contains(text, "\n") && strings.IndexAny(text, "{[") != 0 {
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
	group := newSiblings(at)
	for t := range tokens(in.value) {
		here := at
		if t.key != "" {
			here.hint = hintOf(words(t.key), at.hint)
		}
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
