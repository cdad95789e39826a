package images

import (
	"strings"

	"github.com/distribution/reference"
)

// Rewrite gives each image for which replace has a replacement that spelling everywhere in a YAML stream.
// If one place cannot take it, all stay as they are, as binaries compare what they run with what they are told.
// It edits the text in place, so every other byte stays as it was.
func Rewrite(manifests []byte, replace func(normalised string) (string, bool)) ([]byte, error) {
	s, err := scan(manifests)
	if err != nil {
		return nil, err
	}
	limits := s.limits()
	replacements, kept := make([]string, len(s.mentions)), map[string]bool{}
	for i, m := range s.mentions {
		if reference.IsNameOnly(m.ref) {
			continue
		}
		if to, ok := replace(m.ref.String()); ok {
			replacements[i], kept[to] = to, kept[to] || !limits.allow(m, to)
		}
	}
	for i, m := range s.mentions {
		if to := replacements[i]; to != "" && !kept[to] && m.in.value[m.start:m.end] != to {
			m.in.change(edit{m.start, m.end, to})
		}
	}
	return []byte(apply(s.root.text, s.root.edits())), nil
}

// limits is what keeps a place from changing, besides the place itself.
type limits struct {
	// untagged holds the repositories to which a binary adds a tag.
	untagged    map[string]bool
	checksummed map[string]bool
	loneTags    map[objectValue]bool
}

func (s *scanner) limits() limits {
	l := limits{untagged: map[string]bool{}, checksummed: map[string]bool{}, loneTags: s.loneTags}
	for _, m := range s.mentions {
		if reference.IsNameOnly(m.ref) {
			l.untagged[m.ref.Name()] = true
		}
	}
	for _, o := range s.objects {
		for _, name := range o.checksummed() {
			l.checksummed[name] = true
		}
	}
	return l
}

func (l limits) allow(m mention, to string) bool {
	// Within a script or a file, the brackets of an IPv6 host may mean something else.
	if m.fixed || strings.HasPrefix(to, "[") && (!m.whole || m.in.document.parent != nil) {
		return false
	}
	return !l.untagged[m.ref.Name()] && !l.checksummed[m.object.name] && !l.loneTags[objectValue{m.object, TagOf(m.ref)}]
}
