package images

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// lineBreak matches all that the YAML parser counts as the end of a line.
var lineBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)

// edit replaces the bytes from start up to end.
type edit struct {
	start, end int
	text       string
}

// Rewrite replaces the references that Find sees, wherever replace has a replacement. It also replaces
// a container's environment value, or the value of a --flag=VALUE argument, that is wholly a tagged
// reference. It edits the text in place, so every other byte stays as it was.
func Rewrite(manifests []byte, replace func(normalised string) (string, bool)) ([]byte, error) {
	places, err := locate(manifests)
	if err != nil {
		return nil, err
	}
	// The parser does not count a byte order mark as a column.
	lines := []int{len(manifests) - len(bytes.TrimPrefix(manifests, []byte("\uFEFF")))}
	for _, match := range lineBreak.FindAllIndex(manifests, -1) {
		lines = append(lines, match[1])
	}
	var edits []edit
	for _, p := range places {
		ref, err := Normalize(p.ref)
		if err != nil {
			continue
		}
		replacement, ok := replace(ref)
		if !ok {
			continue
		}
		e, err := p.edit(manifests, lines[p.node.Line-1], replacement)
		if err != nil {
			return nil, err
		}
		edits = append(edits, e)
	}
	return apply(manifests, edits), nil
}

func (p place) edit(manifests []byte, line int, replacement string) (edit, error) {
	start := line
	for range p.node.Column - 1 {
		_, size := utf8.DecodeRune(manifests[start:])
		start += size
	}
	old := text(p.node)
	value := strings.TrimSuffix(old, p.ref) + replacement
	if p.node.Kind == yaml.AliasNode {
		return edit{start, start + len("*"+p.node.Value), strconv.Quote(value)}, nil
	}
	// The node's position is that of its anchor, tag, quote or block header, if it has any.
	start += len(scalarOpening.Find(manifests[start:]))
	if !bytes.HasPrefix(manifests[start:], []byte(old)) {
		return edit{}, fmt.Errorf("%s: the image %s is written with escapes, so it cannot be replaced; write it plainly", p.object, p.ref)
	}
	if p.node.Style&^yaml.TaggedStyle == 0 && strings.Contains(value, "[") {
		value = strconv.Quote(value) // An IPv6 host would open a list.
	}
	return edit{start, start + len(old), value}, nil
}

var scalarOpening = regexp.MustCompile(`^(?:[&!]\S*\s+|[#|>].*\s+)*["']?\s*`)

func apply(manifests []byte, edits []edit) []byte {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var out bytes.Buffer
	done := 0
	for _, e := range slices.Compact(edits) {
		out.Write(manifests[done:e.start])
		out.WriteString(e.text)
		done = e.end
	}
	out.Write(manifests[done:])
	return out.Bytes()
}
