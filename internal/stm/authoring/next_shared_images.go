package authoring

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

// sharedImage checks a top-level entry without "for". Anything in the cluster may run it, so it stays. But it may
// be a service's: then it is named, and its successor joins it.
func (n *successor) sharedImage(entry releasefile.Image) {
	if strings.HasPrefix(entry.Ref, updaterImage+":") {
		return
	}
	m, tie := n.closestMove(entry)
	if tie == noTie || m.shows.Has(entry.Ref) {
		return
	}
	raised, _ := m.follow(entry)
	placed := entry.From != "" || entry.As != ""
	switch {
	case raised.Ref == entry.Ref || tie == sameTag:
	case placed:
		n.sections[""].added = append(n.sections[""].added, raised)
		n.imagef("%s is added, as the tag of %s holds the version of %s.", raised.Ref, entry.Ref, m.Name)
	case tie == samePublisher && !m.shows.Has(raised.Ref):
		n.sections[m.Name].added = append(n.sections[m.Name].added, raised)
		n.imagef("%s is added to the images of %s, as the tag of %s holds its version.", raised.Ref, m.Name, entry.Ref)
	}
	n.warnf("Image %s stays, and %s. Delete it if nothing else runs it, or give it \"next: keep\".", entry.Ref, tie.explain(m.Name))
}

// tie is how sure it is that a service causes an image.
type tie int

const (
	noTie tie = iota
	sameTag
	samePublisher
	named
)

func (t tie) explain(service string) string {
	switch t {
	case named:
		return "the former version of " + service + " used it"
	case samePublisher:
		return "the former version of " + service + " may have started it"
	}
	return "its tag holds the former version of " + service + ", whose images must list the new one if it starts that"
}

func (n *successor) closestMove(entry releasefile.Image) (closest *move, best tie) {
	for _, name := range slices.Sorted(maps.Keys(n.moves)) {
		if t := n.tieOf(n.moves[name], entry); t > best {
			closest, best = n.moves[name], t
		}
	}
	return closest, best
}

func (n *successor) tieOf(m *move, entry releasefile.Image) tie {
	follows := func(e releasefile.Image) bool {
		_, tag := splitImage(e.Ref)
		_, holds := m.stepIn(tag)
		return holds
	}
	// An operator's operands may have another publisher than itself, as Calico's do. They then come as a set.
	kin := slices.Collect(maps.Keys(m.showed))
	for _, other := range n.former.Images {
		if other.For == m.Name || other.For == "" && other.Next == "" && other.Ref != entry.Ref && follows(other) && follows(entry) {
			kin = append(kin, other.Ref)
		}
	}
	switch {
	case m.showed.Has(entry.Ref) || slices.ContainsFunc(m.Images, func(own releasefile.Image) bool { return own.Ref == entry.Ref }):
		return named
	case slices.ContainsFunc(kin, func(ref string) bool { return publisherOf(ref) == publisherOf(entry.Ref) }):
		return samePublisher
	case follows(entry):
		return sameTag
	}
	return noTie
}

// publisherOf takes each of Docker Hub's official images for its own.
func publisherOf(ref string) string {
	name, _ := splitImage(ref)
	if folder := path.Dir(name); folder != "docker.io/library" {
		return folder
	}
	return name
}
