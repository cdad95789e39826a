package safetext

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// YAMLBudget is what all the texts that are checked against it may cost together.
type YAMLBudget struct {
	// Size bounds the texts as they would be written out, indented and with every alias replaced.
	Size int
	// Depth bounds nesting.
	Depth int
	// Keys, unless zero, bounds the keys of one mapping and has a repeated one refused.
	Keys int

	spent int
	// open holds the anchors that the walk is inside of.
	open map[*yaml.Node]bool
}

// Check charges every document of a text to the budget. It also fails on bad syntax, with the parser's error.
func (b *YAMLBudget) Check(text []byte) error {
	if hasTagDirective(text) {
		return errors.New("%TAG directives are not supported; remove them")
	}
	b.open = map[*yaml.Node]bool{}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := b.charge(&document, 0); err != nil {
			return err
		}
	}
}

var tagDirective = regexp.MustCompile(`(?:^|[^\t -~])%TAG[ \t]`)

// hasTagDirective looks at the text itself, as it is the parser that copies a directive's prefix into every use.
func hasTagDirective(text []byte) bool {
	text = bytes.ReplaceAll(text, []byte{0}, nil) // UTF-16
	return bytes.Contains(text, []byte("%TAG")) && tagDirective.Match(text)
}

func (b *YAMLBudget) charge(node *yaml.Node, depth int) error {
	if node.Kind == yaml.AliasNode {
		if b.open[node.Alias] {
			return fmt.Errorf("line %d: the anchor %.40q contains itself", node.Line, node.Value)
		}
		node = node.Alias
	}
	if err := b.chargeAlone(node, depth); err != nil {
		return err
	}
	if node.Anchor != "" {
		b.open[node] = true
		defer delete(b.open, node)
	}
	for _, child := range node.Content {
		if err := b.charge(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (b *YAMLBudget) chargeAlone(node *yaml.Node, depth int) error {
	b.spent += 2*depth + len(node.Tag) + len(node.Value)
	switch {
	case depth > b.Depth:
		return fmt.Errorf("line %d: nesting is over the limit of %d levels", node.Line, b.Depth)
	case b.spent > b.Size:
		return fmt.Errorf("line %d: with every alias written out, the YAML is over the limit of %d MiB", node.Line, b.Size>>20)
	case b.Keys > 0 && node.Kind == yaml.MappingNode:
		return b.checkKeys(node)
	}
	return nil
}

// checkKeys stops at the first repeat, where the decoder would word one complaint for each pair of them.
func (b *YAMLBudget) checkKeys(mapping *yaml.Node) error {
	if count := len(mapping.Content) / 2; count > b.Keys {
		return fmt.Errorf("line %d: a mapping has %d keys, over the limit of %d", mapping.Line, count, b.Keys)
	}
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: a key must be one piece of text; put text with braces or brackets in quotes", key.Line)
		}
		if line, seen := lines[key.Value]; seen {
			return fmt.Errorf("line %d: mapping key %.70q already defined at line %d", mapping.Content[i].Line, key.Value, line)
		}
		lines[key.Value] = mapping.Content[i].Line
	}
	return nil
}
