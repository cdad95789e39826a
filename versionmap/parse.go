package versionmap

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	apiVersion = "update.shturval.dev/v1"
	kind       = "VersionMap"
)

// Parse reads a map as a person wrote it, of at most 1 MiB and 2,000 releases. It refuses
// unknown and repeated fields, and its errors give the line.
func Parse(data []byte) (*Map, error) {
	if err := checkText(data); err != nil {
		return nil, err
	}
	root, err := onlyDocument(data)
	if err != nil {
		return nil, err
	}
	if err := spend(new(maxStoredBytes), root, 1); err != nil {
		return nil, err
	}
	return readMap(root)
}

func readMap(root *yaml.Node) (*Map, error) {
	top, err := readFields(root, "apiVersion", "kind", "channel", "revision", "releases")
	if err != nil {
		return nil, err
	}
	m, err := readHeader(top)
	if err != nil {
		return nil, err
	}
	entries, err := readReleases(top, m)
	if err != nil {
		return nil, err
	}
	written := slices.Clone(m.Releases)
	if fault := m.normalize(); fault != nil {
		if fault.release == topLevel {
			return nil, top.errorf(fault.field, "%w", fault.err)
		}
		return nil, entries[fault.release].errorf(fault.field, "%w", fault.err)
	}
	for i, r := range written {
		if err := m.checkFrom(r); err != nil {
			return nil, entries[i].errorf("from", "%w", err)
		}
	}
	if err := m.checkStoredSize(); err != nil {
		return nil, err
	}
	return m, nil
}

func onlyDocument(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, fmt.Errorf("the version map is empty; start it with \"apiVersion: %s\" and \"kind: %s\"", apiVersion, kind)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf(`%w (use plain spaces, not tabs or no-break spaces, and put a range in quotes, as in from: ">=2.14.0")`, err)
		case isNull(doc.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document starts here; keep one version map in a file", doc.Line)
		default:
			root = doc.Content[0]
		}
	}
}

func readHeader(top fields) (*Map, error) {
	var m Map
	var gotVersion, gotKind, revision string
	err := top.texts(text{"apiVersion", &gotVersion}, text{"kind", &gotKind}, text{"channel", &m.Channel}, text{"revision", &revision})
	switch {
	case err != nil:
		return nil, err
	case gotVersion != apiVersion:
		return nil, top.errorf("apiVersion", "is %q; write %s", gotVersion, apiVersion)
	case gotKind != kind:
		return nil, top.errorf("kind", "is %q; write %s", gotKind, kind)
	}
	// YAML's own numbers would make 010 an 8 and 7.5 a 7.
	if m.Revision, err = strconv.ParseInt(revision, 10, 64); err != nil {
		return nil, top.errorf("revision", "%q is not a whole number; start at 1 and raise it with every change", revision)
	}
	return &m, nil
}

// readReleases fills in m.Releases, and returns where each of them was written.
func readReleases(top fields, m *Map) ([]fields, error) {
	list := top.value("releases")
	if list.Kind != yaml.SequenceNode {
		return nil, top.errorf("releases", `must be a list, with entries such as "- version: 2.15.0"`)
	}
	if err := checkCount(len(list.Content)); err != nil {
		return nil, top.errorf("releases", "%w", err)
	}
	entries := make([]fields, len(list.Content))
	m.Releases = make([]Release, len(list.Content))
	for i, node := range list.Content {
		var err error
		if entries[i], err = readFields(node, "version", "kubernetes", "from", "withdrawn", "supportedUntil"); err != nil {
			return nil, err
		}
		if m.Releases[i], err = readRelease(entries[i]); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func readRelease(entry fields) (Release, error) {
	var r Release
	err := entry.texts(text{"version", &r.Version}, text{"kubernetes", &r.Kubernetes}, text{"from", &r.From},
		text{"withdrawn", &r.Withdrawn}, text{"supportedUntil", &r.SupportedUntil})
	if err != nil {
		return r, err
	}
	// Taken as a reason, "false" would withdraw the release.
	switch strings.ToLower(r.Withdrawn) {
	case "true", "false", "yes", "no", "on", "off":
		return r, entry.errorf("withdrawn", "takes the reason, not %q; say what is wrong with the release, or leave the field out", r.Withdrawn)
	}
	return r, nil
}
