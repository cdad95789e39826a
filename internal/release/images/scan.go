package images

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/distribution/reference"
	"go.yaml.in/yaml/v3"
)

type scanner struct {
	root     *document
	objects  []*object
	mentions []mention
	// loneTags holds the tags that are given alone, to a binary that knows the rest of the reference.
	loneTags map[objectValue]bool
	// malformed is the first container image that is no reference.
	malformed error
	// walked keeps aliases from multiplying the work.
	walked  map[*yaml.Node]bool
	scalars map[*yaml.Node]*scalar
}

// place is what surrounds a node.
type place struct {
	document *document
	object   *object
	// label names the field, variable or argument of the object. Deeper keys may be a Secret's content.
	label string
	hint  hint
	// inherited holds a registry and a tag that an outer mapping gives to the images below it.
	inherited parts
	// variables holds the values of the container's own.
	variables map[string]string
	// fixed marks what must not change, and aside what no controller takes for a pod's template.
	fixed, aside bool
	// container marks the fields of one, and variable and argument their items.
	container, variable, argument bool
}

func (at place) certain() bool { return at.document.parent == nil && !at.aside }

func scan(manifests []byte) (*scanner, error) {
	s := &scanner{
		root:     &document{text: string(manifests)},
		loneTags: map[objectValue]bool{}, walked: map[*yaml.Node]bool{}, scalars: map[*yaml.Node]*scalar{},
	}
	roots, err := s.root.parse()
	if err != nil {
		return nil, fmt.Errorf("read manifests: %w", err)
	}
	for _, root := range roots {
		s.object(root)
	}
	s.trustRegistries()
	return s, nil
}

func (s *scanner) firstVisit(node *yaml.Node) bool {
	first := !s.walked[node]
	s.walked[node] = true
	return first
}

func (s *scanner) object(node *yaml.Node) {
	if list := field(node, "items"); strings.HasSuffix(text(field(node, "kind")), "List") && list != nil {
		if s.firstVisit(resolve(node)) {
			for _, item := range items(list) {
				s.object(item)
			}
		}
		return
	}
	o := newObject(node)
	s.objects = append(s.objects, o)
	s.walk(node, place{document: s.root, object: o, fixed: o.immutable})
}

func (s *scanner) walk(node *yaml.Node, at place) {
	switch node = resolve(node); {
	case node == nil:
	case node.Kind == yaml.ScalarNode:
		// Only a short string is read again for each alias, under that one's key.
		if len(node.Value) <= maxReference || s.firstVisit(node) {
			s.scalar(node, at)
		}
	case !s.firstVisit(node):
	case node.Kind == yaml.SequenceNode:
		s.sequence(node, at)
	case text(field(node, "kind")) == "CustomResourceDefinition" && field(node, "spec") != nil:
		at.fixed, at.aside = true, true
		s.schema(field(node, "spec"), "", at)
	default:
		s.mapping(node, at)
	}
}

// schema reads only the defaults of a CRD. The rest is documentation and validation.
func (s *scanner) schema(node *yaml.Node, property string, at place) {
	if node = resolve(node); !s.firstVisit(node) {
		return
	}
	for _, item := range items(node) {
		s.schema(item, property, at)
	}
	for key, value := range pairs(node) {
		if key == "default" {
			s.walk(value, at.below("default of ", property))
		} else {
			s.schema(value, key, at)
		}
	}
}

// below is the place of a key's value.
func (at place) below(kind, key string) place {
	at.hint = hintOf(words(key), at.hint)
	if at.document.parent == nil && len(key) <= maxKey && !strings.Contains(key, ":") {
		at.label = kind + key
	}
	return at
}

// entry is a value under a name: a field, a variable or a flag.
type entry struct {
	key   string
	value *yaml.Node
	at    place
}

func (s *scanner) mapping(node *yaml.Node, at place) {
	var entries []entry
	prefixed := at.inherited[registryPart] != "" || hasField(node, "registry", "imageRegistry", "repository")
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		if key.Kind != yaml.ScalarNode || strings.Contains(key.Value, ":") {
			s.walk(key, place{document: at.document, object: at.object, label: at.label, fixed: true, aside: true})
		}
		if e := (entry{key.Value, value, at.field(key.Value)}); !s.special(e, at, prefixed) {
			entries = append(entries, e)
		}
	}
	s.entries(entries, at)
}

func (at place) field(key string) place {
	inner := at.below("field ", key)
	inner.container, inner.variable, inner.argument = false, at.container && key == "env", at.container && (key == "command" || key == "args")
	switch key {
	case "annotations":
		inner.aside = true
	case "labels", "matchLabels", "matchExpressions", "selector", "nodeSelector", "volumeClaimTemplates":
		inner.aside, inner.fixed = true, true
	}
	return inner
}

// special reads the fields whose meaning is known, and reports whether nothing is left to read.
// prefixed is true if a sibling or an outer field names a registry or a repository.
func (s *scanner) special(e entry, holder place, prefixed bool) bool {
	switch e.key {
	case "description":
		return resolve(e.value).Kind == yaml.ScalarNode
	case "containers", "initContainers", "ephemeralContainers":
		for _, container := range items(e.value) {
			s.container(container, e.at)
		}
	case "volumes":
		for _, volume := range items(e.value) {
			s.runtimeField(field(field(volume, "image"), "reference"), e.at.below("volume ", text(field(volume, "name"))))
		}
	case "image":
		if holder.object.custom && holder.certain() && !holder.container && tagged(e.value) && (!prefixed || hasHost(text(e.value))) {
			s.runtimeField(e.value, e.at)
		}
	case "data", "binaryData":
		if holder.document.parent == nil && e.value == holder.object.encoded {
			s.encoded(e.value, e.at)
			return true
		}
	}
	return false
}

func (s *scanner) container(node *yaml.Node, at place) {
	// In a custom resource or a file, the tag may stand beside the image.
	if at.certain() && !at.object.custom || !hasField(node, "tag", "imageTag", "version") || tagged(field(node, "image")) {
		s.runtimeField(field(node, "image"), at.below("container ", text(field(node, "name"))))
	}
	at.container, at.variables = true, variablesOf(node)
	s.walk(node, at)
}

func tagged(node *yaml.Node) bool {
	ref, ok := parse(text(node))
	return ok && !reference.IsNameOnly(ref.Named)
}

func (s *scanner) runtimeField(node *yaml.Node, at place) {
	if text(node) != "" {
		in := s.scalarOf(resolve(node), at)
		in.runtime = true
		s.runtimeImage(in, at)
	}
}

func (s *scanner) scalarOf(node *yaml.Node, at place) *scalar {
	if s.scalars[node] == nil {
		s.scalars[node] = &scalar{node: node, value: node.Value, document: at.document}
	}
	return s.scalars[node]
}

// encoded reads a Secret's data or a ConfigMap's binaryData.
func (s *scanner) encoded(node *yaml.Node, at place) {
	var entries []entry
	for key, value := range pairs(node) {
		value = resolve(value)
		decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(value.Value), ""))
		if err == nil && value.Kind == yaml.ScalarNode && utf8.Valid(decoded) && s.scalars[value] == nil {
			s.scalars[value] = &scalar{node: value, value: string(decoded), document: at.document, encoded: true}
			entries = append(entries, entry{key, value, at.below("field ", key)})
		}
	}
	s.entries(entries, at)
}

// sequence pairs variables with their names, and flags with the items that follow them.
func (s *scanner) sequence(node *yaml.Node, at place) {
	var entries []entry
	flag := ""
	for _, item := range node.Content {
		name, value, word := text(field(item, "name")), field(item, "value"), text(item)
		switch key, _, joined := strings.Cut(word, "="); {
		case name != "" && value != nil:
			entries = append(entries, entry{name, value, at.below("variable ", name)})
			s.beside(item, value, at)
		case isFlag(key) && joined:
			entries = append(entries, entry{key, item, at.below("argument ", key)})
		case flag != "" && !isFlag(key):
			entries = append(entries, entry{flag, item, at.below("argument ", flag)})
		default:
			entries = append(entries, entry{"", item, at})
		}
		if flag = ""; isFlag(word) {
			flag = word
		}
	}
	s.entries(entries, at)
}

// beside reads the other fields of a name and its value.
func (s *scanner) beside(item, value *yaml.Node, at place) {
	for key, other := range pairs(item) {
		if other != value && key != "description" {
			s.walk(other, at.field(key))
		}
	}
}

// entries reads siblings, which together may spell a reference.
func (s *scanner) entries(entries []entry, at place) {
	group := &siblings{at: at}
	for _, e := range entries {
		group.add(e.key, s.content(e), e.at)
	}
	inherited := s.join(group)
	for _, e := range entries {
		if e.at.inherited = inherited; group.pieces[s.content(e)] {
			e.at.hint = saysNothing
		}
		s.walk(e.value, e.at)
	}
}

// content is the text of an entry, as far as it may be part of a reference.
func (s *scanner) content(e entry) string {
	value := resolve(e.value)
	in := cmp.Or(s.scalars[value], &scalar{value: value.Value})
	if value.ShortTag() == "!!null" || len(in.value) > maxKey+maxReference || in.runtime && !tagged(value) {
		return ""
	}
	return strings.TrimPrefix(strings.TrimSpace(in.value), e.key+"=")
}
