package versionmap

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"
)

const (
	maxBytes    = 1 << 20
	maxReleases = 2000
	// Field names, escapes and aliases make the stored form larger than the file it came from.
	maxStoredBytes = 4 << 20
	maxDepth       = 100
	// The YAML decoder compares every key of a mapping with every other.
	maxKeys = 32
)

var (
	tagDirective = regexp.MustCompile(`(?:^|[^\t -~])%TAG[ \t]`)
	errTooLarge  = fmt.Errorf("written out in full, the version map is larger than the limit of %d MiB; shorten its texts", maxStoredBytes>>20)
)

func checkText(data []byte) error {
	if len(data) > maxBytes {
		return fmt.Errorf("the version map is larger than the limit of %d MiB; drop releases that no cluster runs", maxBytes>>20)
	}
	// The parser copies a directive's prefix into every use. The zeros are those of UTF-16.
	if tagDirective.Match(bytes.ReplaceAll(data, []byte{0}, nil)) {
		return errors.New("%TAG directives are not supported; remove them")
	}
	return nil
}

// spend takes a tree's size, with its aliases written out, from what is left.
func spend(left *int, node *yaml.Node, depth int) error {
	node = resolve(node)
	switch *left -= len(node.Value) + depth; {
	case *left < 0:
		return errTooLarge
	case depth > maxDepth:
		return fmt.Errorf("line %d: nesting is over the limit of %d levels, or an anchor contains itself", node.Line, maxDepth)
	case node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys:
		return fmt.Errorf("line %d: a mapping has %d keys, over the limit of %d; start each release with a dash", node.Line, len(node.Content)/2, maxKeys)
	}
	for _, child := range node.Content {
		if err := spend(left, child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// checkStoredSize keeps a publisher from signing a map that Decode would refuse.
func (m *Map) checkStoredSize() error {
	stored, err := json.Marshal(m)
	if len(stored) > maxStoredBytes {
		return errTooLarge
	}
	return err
}

func checkCount(releases int) error {
	if releases == 0 || releases > maxReleases {
		return fmt.Errorf("has %d entries; list from 1 to %d releases", releases, maxReleases)
	}
	return nil
}

// countedReleases counts its entries before it makes room for them, as "{}" takes 40 times its length.
type countedReleases []Release

func (r *countedReleases) UnmarshalJSON(data []byte) error {
	var entries []struct{}
	if err := json.Unmarshal(data, &entries); err != nil {
		return err
	}
	if err := checkCount(len(entries)); err != nil {
		return fmt.Errorf("releases: %w", err)
	}
	*r = nil
	return json.Unmarshal(data, (*[]Release)(r))
}
