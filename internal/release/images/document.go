package images

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// document is a YAML stream: the manifests, or a file within one of their strings.
type document struct {
	text string
	// parent is the string that holds it.
	parent *scalar
	depth  int
	// changed holds the strings that have edits, or whose inner document has.
	changed []*scalar
}

// scalar is a string of a document.
type scalar struct {
	node     *yaml.Node
	document *document
	// value is the node's, less its base64 if encoded is true.
	value   string
	encoded bool
	// runtime marks a string that has been read as a container's image.
	runtime bool
	inner   *document
	// edits apply to value.
	edits   []edit
	changed bool
}

// edit replaces the bytes from start up to end.
type edit struct {
	start, end int
	text       string
}

func (d *document) parse() (roots []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(d.text))
	for {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, node.Content...)
	}
}

// structured reports whether a string is better read as YAML than as text. Nothing has bounded what its aliases stand for.
func structured(roots []*yaml.Node) bool {
	return !slices.ContainsFunc(roots, hasAlias) && slices.ContainsFunc(roots, func(root *yaml.Node) bool { return len(root.Content) > 0 })
}

func hasAlias(node *yaml.Node) bool {
	return node.Kind == yaml.AliasNode || slices.ContainsFunc(node.Content, hasAlias)
}

func (s *scalar) trimmed() (text string, start int) {
	rest := strings.TrimLeftFunc(s.value, unicode.IsSpace)
	return strings.TrimSpace(rest), len(s.value) - len(rest)
}

func (s *scalar) change(e edit) {
	s.edits = append(s.edits, e)
	for ; s != nil && !s.changed; s = s.document.parent {
		s.changed, s.document.changed = true, append(s.document.changed, s)
	}
}

// edits returns the changes to the document's text that give its strings their new values.
func (d *document) edits() (edits []edit) {
	slices.SortFunc(d.changed, func(a, b *scalar) int {
		return cmp.Or(cmp.Compare(a.node.Line, b.node.Line), cmp.Compare(a.node.Column, b.node.Column))
	})
	// The parser does not count a byte order mark as a column.
	c := cursor{text: d.text, offset: len(d.text) - len(strings.TrimPrefix(d.text, "\uFEFF")), line: 1, column: 1}
	for _, s := range d.changed {
		start := c.seek(s.node.Line, s.node.Column)
		// The node's position is that of its anchor, tag, quote or block header, if it has any.
		start += len(scalarOpening.FindString(d.text[start:]))
		if s.node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
			start++
		} else if s.node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			start += strings.IndexAny(d.text[start:], "\r\n")
		}
		source := spelling{text: d.text, offset: start, value: s.node.Value, style: s.node.Style}
		for _, e := range s.valueEdits() {
			edits = append(edits, edit{source.startOf(e.start), source.endOf(e.end), e.text})
		}
	}
	return edits
}

var scalarOpening = regexp.MustCompile(`^(?:[&!]\S*\s+(?:#.*\s+)*)*`)

// valueEdits returns the changes to the node's value, in order.
func (s *scalar) valueEdits() []edit {
	edits := s.edits
	if s.inner != nil {
		edits = append(edits, s.inner.edits()...)
	}
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	edits = slices.Compact(edits)
	all := edit{start: 0, end: len(strings.TrimRightFunc(s.node.Value, unicode.IsSpace))}
	switch {
	case s.encoded:
		all.text = base64.StdEncoding.EncodeToString([]byte(apply(s.value, edits)))
	case s.node.Style&^yaml.TaggedStyle == 0 && strings.HasPrefix(edits[0].text, "["):
		all.text = strconv.Quote(apply(s.value, edits)) // An IPv6 host would open a list.
	default:
		return edits
	}
	return []edit{all}
}

func apply(text string, edits []edit) string {
	var out strings.Builder
	done := 0
	for _, e := range edits {
		out.WriteString(text[done:e.start])
		out.WriteString(e.text)
		done = e.end
	}
	return out.String() + text[done:]
}

// cursor turns the parser's positions into offsets. It only moves forward.
type cursor struct {
	text                 string
	offset, line, column int
}

func (c *cursor) seek(line, column int) int {
	for c.offset < len(c.text) && (c.line < line || c.column < column) {
		r, size := utf8.DecodeRuneInString(c.text[c.offset:])
		c.offset, c.column = c.offset+size, c.column+1
		if strings.ContainsRune("\r\n\u0085\u2028\u2029", r) && (r != '\r' || !strings.HasPrefix(c.text[c.offset:], "\n")) {
			c.line, c.column = c.line+1, 1
		}
	}
	return c.offset
}

// spelling follows a value through the text that spells it. Folding and indentation change only white space,
// so the two have the same other characters in the same order, though some may be escaped. It only moves forward.
type spelling struct {
	text, value  string
	offset, done int
	style        yaml.Style
}

// endOf returns the offset in the text just after value[:end].
func (s *spelling) endOf(end int) int {
	for _, r := range s.value[s.done:end] {
		if !unicode.IsSpace(r) {
			s.skipSpace()
			size, _ := s.next()
			s.offset += size
		}
	}
	s.done = end
	return s.offset
}

// startOf returns the offset in the text of the first character of value[start:] that is no space.
func (s *spelling) startOf(start int) int {
	s.endOf(start)
	s.skipSpace()
	return s.offset
}

func (s *spelling) skipSpace() {
	for size, space := s.next(); space; size, space = s.next() {
		s.offset += size
	}
}

var hexDigits = map[rune]int{'x': 2, 'u': 4, 'U': 8}

// next measures the character or the escape at the offset.
func (s *spelling) next() (size int, space bool) {
	rest := s.text[s.offset:]
	r, size := utf8.DecodeRuneInString(rest)
	switch {
	case r == '\'' && s.style&yaml.SingleQuotedStyle != 0:
		return 2, false
	case r != '\\' || s.style&yaml.DoubleQuotedStyle == 0:
		return size, unicode.IsSpace(r)
	}
	r, size = utf8.DecodeRuneInString(rest[1:])
	if digits := hexDigits[r]; digits > 0 {
		code, _ := strconv.ParseInt(rest[2:2+digits], 16, 32) // The parser has accepted it.
		return 2 + digits, unicode.IsSpace(rune(code))
	}
	return 1 + size, unicode.IsSpace(r) || strings.ContainsRune("nrtvfNLP_", r)
}
