package images

import (
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The functions here read a YAML tree through its aliases. Given nil, or a node of another kind, they find nothing.

func resolve(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func text(node *yaml.Node) string {
	if node = resolve(node); node == nil || node.ShortTag() != "!!str" {
		return ""
	}
	return strings.TrimSpace(node.Value)
}

func items(node *yaml.Node) []*yaml.Node {
	if node = resolve(node); node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	return node.Content
}

func pairs(node *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		if node = resolve(node); node == nil || node.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i+1 < len(node.Content); i += 2 {
			if !yield(node.Content[i].Value, node.Content[i+1]) {
				return
			}
		}
	}
}

// field returns the value of a key: the last one written or, failing that, the first one merged in with "<<".
func field(node *yaml.Node, name string) *yaml.Node {
	seen := map[*yaml.Node]bool{}
	for queue := []*yaml.Node{node}; len(queue) > 0; queue = queue[1:] {
		mapping := resolve(queue[0])
		if seen[mapping] {
			continue
		}
		seen[mapping] = true
		var found *yaml.Node
		for key, value := range pairs(mapping) {
			switch key {
			case name:
				found = value
			case "<<":
				queue = append(append(queue, value), items(value)...)
			}
		}
		if found != nil {
			return found
		}
	}
	return nil
}

func hasField(node *yaml.Node, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return field(node, name) != nil })
}
