package releasefile

import (
	"bytes"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Version is a full version, without a leading "v".
type Version string

// UnmarshalYAML reads the text as typed, before YAML can turn 2.10 into the number 2.1.
func (v *Version) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return fmt.Errorf("line %d: expected one version, such as 2.15.0", node.Line)
	}
	version, err := versionmap.ParseVersion(strings.TrimSpace(node.Value))
	if err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	*v = Version(version.String())
	return nil
}

// Names are a list of names, or a single one.
type Names []string

// UnmarshalYAML takes either form.
func (n *Names) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*n = Names{node.Value}
		return nil
	}
	return node.Decode((*[]string)(n))
}

// Values are Helm values.
type Values map[string]any

// UnmarshalYAML leaves the reading to Helm, so that "yes" or a date means what it would in a values file.
func (v *Values) UnmarshalYAML(node *yaml.Node) error {
	// This refuses all but a mapping. Parse has already bounded what its aliases stand for.
	if err := node.Decode(new(map[string]any)); err != nil {
		return err
	}
	text, err := yaml.Marshal(withoutAliases(node))
	if err == nil {
		*v, err = loader.LoadValues(bytes.NewReader(text))
	}
	if err != nil {
		return fmt.Errorf("line %d: values: %w", node.Line, err)
	}
	return nil
}

// withoutAliases copies a tree so that it stands alone, as its anchors may lie elsewhere in the file.
func withoutAliases(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	out := &yaml.Node{Kind: node.Kind, Tag: node.Tag, Value: node.Value}
	// The encoder does not keep the line breaks of every block scalar, nor an empty value in braces.
	if node.Kind == yaml.ScalarNode && node.Style&^yaml.TaggedStyle != 0 {
		out.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		out.Content = append(out.Content, withoutAliases(child))
	}
	return out
}
