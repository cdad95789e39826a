package authoring

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// blankMark is a comment that holds the place of an empty line, which the YAML library would drop.
const blankMark = "#stm:blank"

var blankMarks = regexp.MustCompile(`\n\n? *` + blankMark + `\n`)

// document is a YAML file that keeps its comments, order and line ends through an edit.
type document struct {
	tree yaml.Node
	crlf bool
}

// parseDocument takes a file that its own parser has accepted.
func parseDocument(data []byte) (*document, error) {
	data = safetext.UTF8(data)
	d := &document{crlf: bytes.Contains(data, []byte("\r\n"))}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	for decoder := yaml.NewDecoder(strings.NewReader(text)); d.tree.Content == nil || d.root().Kind != yaml.MappingNode; {
		if err := decoder.Decode(&d.tree); err != nil {
			return nil, err
		}
	}
	lines := strings.Split(text, "\n")
	walk(&d.tree, func(node *yaml.Node) {
		markBlanks(node, lines)
		keepMeaning(node)
	})
	return d, nil
}

func (d *document) root() *yaml.Node { return d.tree.Content[0] }

func walk(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		walk(child, visit)
	}
}

func markBlanks(parent *yaml.Node, lines []string) {
	for i, node := range parent.Content {
		if i == 0 || parent.Style&yaml.FlowStyle != 0 || parent.Kind == yaml.MappingNode && i%2 == 1 {
			continue
		}
		above := node.Line - 2
		if node.HeadComment != "" {
			above -= strings.Count(node.HeadComment, "\n") + 1
		}
		if above >= 0 && above < len(lines) && strings.TrimSpace(lines[above]) == "" {
			node.HeadComment = strings.TrimSuffix(blankMark+"\n"+node.HeadComment, "\n")
		}
	}
}

// keepMeaning avoids the forms that the library writes wrongly.
func keepMeaning(node *yaml.Node) {
	switch {
	case node.Tag == "!!merge":
		node.Tag = ""
	case node.Style&yaml.FoldedStyle != 0:
		node.Style = yaml.LiteralStyle
	case node.Style&yaml.FlowStyle != 0:
		for _, child := range node.Content {
			if child.Tag == "!!null" {
				child.Value = "null"
			}
		}
	}
}

func (d *document) bytes() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(&d.tree), encoder.Close()); err != nil {
		return nil, err
	}
	text := blankMarks.ReplaceAll(out.Bytes(), []byte("\n\n"))
	var again yaml.Node
	if err := yaml.Unmarshal(text, &again); err != nil {
		return nil, fmt.Errorf("it cannot be written back, so edit it by hand: %w", err)
	}
	if changed := firstChange(&d.tree, &again); changed != nil {
		return nil, fmt.Errorf("line %d would not be written back as it is; put its text in double quotes", changed.Line)
	}
	if d.crlf {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	return text, nil
}

func firstChange(a, b *yaml.Node) *yaml.Node {
	if a.Kind != b.Kind || a.Value != b.Value || len(a.Content) != len(b.Content) {
		return a
	}
	for i := range a.Content {
		if changed := firstChange(a.Content[i], b.Content[i]); changed != nil {
			return changed
		}
	}
	return nil
}

// own makes the i-th child of a node safe to edit: it shares nothing with any alias.
func (d *document) own(parent *yaml.Node, i int) *yaml.Node {
	node := parent.Content[i]
	if node.Kind == yaml.AliasNode {
		expand(node)
	} else if node.Anchor != "" {
		walk(&d.tree, func(other *yaml.Node) {
			if other.Alias == node {
				expand(other)
			}
		})
	}
	return node
}

// expand puts a copy of what an alias stands for in its place.
func expand(alias *yaml.Node) {
	copied := duplicate(alias.Alias)
	copied.HeadComment, copied.LineComment, copied.FootComment = alias.HeadComment, alias.LineComment, alias.FootComment
	*alias = *copied
}

func duplicate(node *yaml.Node) *yaml.Node {
	out := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Alias: node.Alias, Line: node.Line}
	for _, child := range node.Content {
		out.Content = append(out.Content, duplicate(child))
	}
	return out
}

// keyIndex finds a key that a mapping has itself, or returns -1.
func keyIndex(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// field returns a mapping's value for editing. A key that it has only by a merge is written out, and a missing one is added.
func (d *document) field(mapping *yaml.Node, key string) *yaml.Node {
	if keyIndex(mapping, key) < 0 {
		var merged map[string]yaml.Node
		_ = mapping.Decode(&merged) // The file's parser has decoded it.
		value := merged[key]
		mapping.Kind, mapping.Tag, mapping.Value = yaml.MappingNode, "", ""
		mapping.Content = append(mapping.Content, scalar(key), duplicate(&value))
	}
	return d.own(mapping, keyIndex(mapping, key)+1)
}

func (d *document) set(mapping *yaml.Node, key, value string) {
	node := d.field(mapping, key)
	node.Kind, node.Tag, node.Value, node.Content = yaml.ScalarNode, "!!str", value, nil
}

// drop takes a key out of a mapping.
func (d *document) drop(mapping *yaml.Node, key string) {
	if i := keyIndex(mapping, key); i >= 0 {
		d.cut(mapping, i, i+2)
	}
}

// cut takes children out, and leaves what aliases to them stand for.
func (d *document) cut(parent *yaml.Node, from, to int) {
	for _, gone := range parent.Content[from:to] {
		walk(gone, func(node *yaml.Node) { d.own(&yaml.Node{Content: []*yaml.Node{node}}, 0) })
	}
	parent.Content = slices.Delete(parent.Content, from, to)
}

func scalar(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

// appendEntry adds a mapping, in the style of the last one, to a list.
func appendEntry(list *yaml.Node, pairs ...*yaml.Node) {
	entry := &yaml.Node{Kind: yaml.MappingNode, Content: pairs}
	if n := len(list.Content); n > 0 {
		entry.Style = list.Content[n-1].Style
	}
	appendNode(list, entry)
}

// appendNode also takes a list that is empty or missing.
func appendNode(list, node *yaml.Node) {
	list.Kind, list.Tag, list.Value, list.Content = yaml.SequenceNode, "", "", append(list.Content, node)
}
