package authoring

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

// imageSection is the images of a service, or of the whole release, on their way into the next release.
type imageSection struct {
	// service is empty at the top level.
	service string
	entries []releasefile.Image
	// replacements holds, by an entry's index, what takes its place.
	replacements map[int][]releasefile.Image
	added        []releasefile.Image
}

// settleImages decides on every entry before it edits any, so that all doubts are named at once.
func (n *successor) settleImages() error {
	n.sections, n.outlived = map[string]*imageSection{}, map[string][]string{}
	for _, s := range n.services() {
		n.sections[s.Name] = &imageSection{service: s.Name, entries: s.Images}
	}
	n.sections[""] = &imageSection{entries: n.former.Images}
	names := slices.Sorted(maps.Keys(n.sections))
	for _, name := range names {
		if err := n.decide(n.sections[name]); err != nil {
			return err
		}
	}
	if err := cmp.Or(n.answers.checkUsed(), n.settleImageLists()); err != nil {
		return err
	}
	if len(n.unsettled.Flags) > 0 {
		return &n.unsettled
	}
	n.sayOutlived()
	for _, name := range names {
		n.editImages(n.sections[name])
	}
	return nil
}

func (n *successor) decide(s *imageSection) error {
	s.replacements = map[int][]releasefile.Image{}
	for i, entry := range s.entries {
		replacements, err := n.replacementsOf(s.service, entry)
		if err != nil {
			return err
		}
		if len(replacements) != 1 || replacements[0].Ref != entry.Ref {
			s.replacements[i] = replacements
		}
	}
	return nil
}

// replacementsOf returns the entries that take the place of one, and says why.
func (n *successor) replacementsOf(service string, entry releasefile.Image) ([]releasefile.Image, error) {
	m := n.moves[service]
	switch text := n.answers.about(entry); {
	case text != "":
		return n.asAnswered(entry, text)
	case entry.For != "" && (n.moves[entry.For] != nil || slices.Contains(n.options.Remove, entry.For) || entry.For == releasefile.ForKubernetes && n.kubernetesRaised):
		return n.outdated(entry), nil
	case m != nil:
		return n.ownImage(m, entry)
	case service == "" && entry.For == "":
		n.sharedImage(entry)
	}
	return []releasefile.Image{entry}, nil
}

func (n *successor) asAnswered(entry releasefile.Image, text string) ([]releasefile.Image, error) {
	replacements, err := answered(entry, text)
	var refs []string
	for _, next := range replacements {
		refs = append(refs, next.Ref)
	}
	switch {
	case err != nil:
		return nil, err
	case len(refs) == 0:
		n.imagef("%s goes, as you chose.", entry.Ref)
	case slices.Equal(refs, []string{entry.Ref}):
		n.imagef("%s stays, as you chose.", entry.Ref)
	default:
		n.imagef("%s becomes %s, as you chose.", entry.Ref, strings.Join(refs, " and "))
	}
	return replacements, nil
}

// ownImage decides on one of the images of a service that moves.
func (n *successor) ownImage(m *move, entry releasefile.Image) ([]releasefile.Image, error) {
	raised, doubt := m.follow(entry)
	switch text := n.answers.matching(entry.Ref, doubt != ""); {
	case text != "":
		return n.asAnswered(entry, text)
	case raised.Ref != entry.Ref:
		n.sayRaised(m, entry, raised)
	case doubt == "":
		n.imagef("%s stays, as %s keeps its appVersion.", entry.Ref, m.Name)
	case m.shows.Has(entry.Ref):
		n.imagef("%s stays, as the new chart of %s shows it.", entry.Ref, m.Name)
	default:
		n.unsettled.add("--image", entry.Ref, fmt.Sprintf("%s of service %s: %s", entry.Ref, m.Name, doubt))
	}
	return []releasefile.Image{raised}, nil
}

func (n *successor) sayRaised(m *move, entry, raised releasefile.Image) {
	var digest string
	if strings.Contains(entry.Ref, "@") {
		digest = " A build finds the new digest."
	}
	n.imagef("%s becomes %s, as its tag holds the version of %s.%s", entry.Ref, raised.Ref, m.Name, digest)
}

// outdated decides on an entry that is "for" what gets a new version.
func (n *successor) outdated(entry releasefile.Image) []releasefile.Image {
	m, placed := n.moves[entry.For], entry.From != "" || entry.As != ""
	if m != nil {
		// A build finds the successor of an image that the chart shows, but not where that is kept.
		if raised, _ := m.follow(entry); raised.Ref != entry.Ref && (placed || m.showed != nil && !m.showed.Has(entry.Ref)) {
			n.sayRaised(m, entry, raised)
			return []releasefile.Image{raised}
		}
	}
	if placed {
		n.warnf("Image %s was for the former version of %s. It stays for its \"from\" or \"as\": delete it, or correct it for the new version.", entry.Ref, entry.For)
		return []releasefile.Image{entry}
	}
	n.outlived[entry.For] = append(n.outlived[entry.For], entry.Ref)
	return nil
}

// sayOutlived takes one line for each service, as a large chart has a dozen images.
func (n *successor) sayOutlived() {
	for _, name := range slices.Sorted(maps.Keys(n.outlived)) {
		n.imagef("What was for the former version of %s goes: %s.", name, some(n.outlived[name]))
	}
}

func (n *successor) editImages(s *imageSection) {
	if len(s.replacements)+len(s.added) == 0 {
		return
	}
	n.imagesChanged = true
	section := n.release.root()
	if s.service != "" {
		section = n.serviceNode(s.service)
	}
	list, listed := n.release.field(section, "images"), map[string]bool{}
	for i, entry := range s.entries {
		_, changes := s.replacements[i]
		listed[entry.Ref] = !changes
	}
	repeated := func(entry releasefile.Image) bool {
		defer func() { listed[entry.Ref] = true }()
		return listed[entry.Ref]
	}
	for _, i := range slices.Backward(slices.Sorted(maps.Keys(s.replacements))) {
		n.replaceImage(list, i, slices.DeleteFunc(s.replacements[i], repeated))
	}
	for _, entry := range slices.DeleteFunc(s.added, repeated) {
		node := scalar("")
		n.writeImage(node, entry)
		appendNode(list, node)
	}
}

// replaceImage lets the first of the new entries keep the old one's comments.
func (n *successor) replaceImage(list *yaml.Node, i int, entries []releasefile.Image) {
	if len(entries) == 0 {
		n.release.cut(list, i, i+1)
		return
	}
	node := n.release.own(list, i)
	for _, entry := range slices.Backward(entries[1:]) {
		another := duplicate(node)
		n.writeImage(another, entry)
		list.Content = slices.Insert(list.Content, i+1, another)
	}
	n.writeImage(node, entries[0])
}

// writeImage leaves an entry that is a plain reference in that form.
func (n *successor) writeImage(node *yaml.Node, entry releasefile.Image) {
	if node.Kind == yaml.ScalarNode && entry == (releasefile.Image{Ref: entry.Ref}) {
		node.Value = entry.Ref
		return
	}
	for _, field := range [][2]string{{"ref", entry.Ref}, {"from", entry.From}, {"as", entry.As}, {"next", entry.Next}} {
		if key, value := field[0], field[1]; value == "" {
			n.release.drop(node, key)
		} else {
			n.release.set(node, key, value)
		}
	}
}
