package versionmap

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// fields is a YAML mapping whose values are still as typed, so that 2.10 is not yet 2.1.
type fields struct {
	line   int
	values map[string]yaml.Node
}

// text names a field and where its value goes.
type text struct {
	name string
	into *string
}

// readFields resolves anchors and merges, and refuses a field that is repeated or not known.
func readFields(node *yaml.Node, known ...string) (fields, error) {
	f := fields{line: node.Line}
	if resolve(node).Kind != yaml.MappingNode {
		return f, fmt.Errorf("line %d: expected the fields %s", node.Line, strings.Join(known, ", "))
	}
	if err := node.Decode(&f.values); err != nil {
		if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
			return f, errors.New(typeErr.Errors[0])
		}
		return f, fmt.Errorf("line %d: %w", node.Line, err)
	}
	for _, name := range slices.Sorted(maps.Keys(f.values)) {
		if !slices.Contains(known, name) {
			return f, fmt.Errorf("line %d: unknown field %q; the fields here are %s", keyLine(node, name), name, strings.Join(known, ", "))
		}
	}
	return f, nil
}

func keyLine(mapping *yaml.Node, name string) int {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == name {
			return pair[0].Line
		}
	}
	return mapping.Line
}

func (f fields) value(name string) *yaml.Node {
	node := f.values[name]
	return resolve(&node)
}

func (f fields) texts(wanted ...text) error {
	for _, t := range wanted {
		switch node := f.value(t.name); {
		case isNull(node):
		// An unquoted "!=2.14.1" is a YAML tag, and would vanish from the value.
		case node.Kind != yaml.ScalarNode, !strings.HasPrefix(node.ShortTag(), "!!"):
			return f.errorf(t.name, "must be one piece of text; put it in quotes")
		default:
			*t.into = strings.TrimSpace(node.Value)
		}
	}
	return nil
}

// errorf reports a fault at the field's line or, if the field is absent, at the mapping's.
func (f fields) errorf(name, format string, args ...any) error {
	line := f.line
	if node, ok := f.values[name]; ok {
		line = node.Line
	}
	return fmt.Errorf("line %d: %s: %w", line, name, fmt.Errorf(format, args...))
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }
