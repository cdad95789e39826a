package images

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
)

// part is a piece of a reference that a key may stand for.
type part int

const (
	registryPart part = iota
	repositoryPart
	namePart
	tagPart
	digestPart
	partCount
)

type parts [partCount]string

var partWords = map[string]part{
	"registry": registryPart, "hub": registryPart,
	"repository": repositoryPart, "repo": repositoryPart,
	"image": namePart, "img": namePart, "name": namePart,
	"tag": tagPart, "version": tagPart,
	"digest": digestPart, "sha": digestPart,
}

// sharingWords mark a registry for all images, as in --default-registry, and not that of one image or of something else.
var sharingWords = strings.Fields("default global container docker oci")

// setting matches what a key such as PULL_IMAGE holds in place of a name.
var setting = regexp.MustCompile(`^(true|false|yes|no|on|off|none|null|auto|default|always|never|enabled|disabled|[0-9.]+)$`)

// split is the pieces that keys with one stem give, such as AGENT_IMAGE_REPO and AGENT_IMAGE_TAG.
type split struct {
	parts
	stem []string
	// at is the place of the name or the repository.
	at place
	// image is true if one of the keys says that they are about an image.
	image bool
}

// siblings gathers the fields of a mapping, the variables of a container, or the flags of a command.
type siblings struct {
	at     place
	splits []*split
	byStem map[string]*split
	// pieces holds the values that read as references, and are only a part of one.
	pieces map[string]bool
}

func (g *siblings) add(key, value string, at place) {
	list := words(key)
	if len(list) == 0 || value == "" || len(value) > maxReference || at.hint == saysCredential {
		return
	}
	image := slices.ContainsFunc(list, isImageWord) || g.at.hint >= nearImage
	p, rest, ok := partOf(list, value, image)
	if !ok || p == namePart && at.hint != saysImage {
		return
	}
	rest = slices.DeleteFunc(rest, isImageWord)
	stem := strings.Join(rest, " ")
	// In a text, a key that comes again starts the next image.
	sp := g.byStem[stem]
	if sp == nil || sp.parts[p] != "" {
		sp = &split{stem: rest, at: at}
		if g.byStem == nil {
			g.byStem, g.pieces = map[string]*split{}, map[string]bool{}
		}
		g.byStem[stem], g.splits = sp, append(g.splits, sp)
	}
	sp.parts[p], sp.image = value, sp.image || image
	if p == namePart || p == repositoryPart {
		sp.at = at
	}
}

// partOf returns the part that a key's last words stand for, and the words before them.
func partOf(key []string, value string, image bool) (p part, stem []string, ok bool) {
	last, stem := key[len(key)-1], key[:len(key)-1]
	switch last {
	case "base", "prefix":
		host, _, nested := strings.Cut(value, "/")
		return registryPart, stem, isLocation(value) && (image || nested || registryName.MatchString(host))
	case "url", "host":
		if len(stem) == 0 || !isLocation(value) {
			return 0, nil, false
		}
		last, stem = stem[len(stem)-1], stem[:len(stem)-1]
		p, ok = partWords[last]
		return p, stem, ok && p <= repositoryPart
	}
	p, ok = partWords[last]
	return p, stem, ok
}

// isLocation reports whether a name may follow the text, which starts with a host.
func isLocation(text string) bool {
	ref, ok := parse(strings.TrimSuffix(text, "/") + "/name")
	return ok && hasHost(ref.text)
}

func (sp *split) named() bool { return sp.parts[repositoryPart]+sp.parts[namePart] != "" }

// shared returns the registry and the tag of those images that have none of their own.
func (g *siblings) shared() parts {
	shared := g.at.inherited
	for _, sp := range g.splits {
		if !sp.named() && anyOf(sp.stem, sharingWords) && isLocation(sp.parts[registryPart]) {
			shared[registryPart] = sp.parts[registryPart]
		}
	}
	if common := g.byStem[""]; common != nil {
		shared = common.over(shared)
	}
	return shared
}

// sharedWith lets APP_AGENT_IMAGE take APP_IMAGE_REGISTRY and APP_IMAGE_TAG.
func (g *siblings) sharedWith(sp *split, shared parts) parts {
	for n := 1; n < len(sp.stem); n++ {
		if outer := g.byStem[strings.Join(sp.stem[:n], " ")]; outer != nil && outer.image && !outer.named() {
			shared = outer.over(shared)
		}
	}
	return shared
}

func (sp *split) over(outer parts) parts {
	return parts{registryPart: cmp.Or(sp.parts[registryPart], outer[registryPart]), tagPart: cmp.Or(sp.parts[tagPart], outer[tagPart])}
}

// join notes the references that siblings spell together, and returns the pieces that they hand down.
func (s *scanner) join(g *siblings) parts {
	shared := g.shared()
	for _, sp := range g.splits {
		if sp.named() {
			s.compose(g, sp, g.sharedWith(sp, shared))
		} else if tag := sp.parts[tagPart]; sp.image && tag != "" && !sp.at.aside {
			s.loneTags[objectValue{sp.at.object, tag}] = true
		}
	}
	// A "version" alone is no tag of all that lies below it.
	if shared[registryPart] == "" {
		return parts{}
	}
	return shared
}

type objectValue struct {
	object *object
	value  string
}

func (s *scanner) compose(g *siblings, sp *split, shared parts) {
	ref, ok := sp.reference(shared)
	alone := cmp.Or(sp.parts[namePart], sp.parts[repositoryPart])
	said := saysNothing
	if sp.image {
		said = saysImage
	}
	switch {
	case !ok:
	case ref.text == alone && !reference.IsNameOnly(ref.Named):
		// One string holds all of it, and is read as any other. Yet a binary may put the shared registry before it.
		if prefixed, valid := parse(sp.name(shared[registryPart])); valid && !g.at.container && !hasHost(alone) && hasHost(prefixed.text) {
			s.composed(prefixed, min(prefixed.judge(said, sp.at.object.secret), Possible), sp.at)
			s.composed(ref, lookAlike, sp.at)
		}
	case !reference.IsNameOnly(ref.Named):
		s.composed(ref, ref.judge(said, sp.at.object.secret), sp.at)
		if piece, valid := parse(alone); valid && !reference.IsNameOnly(piece.Named) {
			g.pieces[alone] = true
			s.composed(piece, lookAlike, sp.at)
		}
	case sp.at.aside:
	case sp.image && !sp.at.object.secret && (strings.Contains(ref.text, "/") || sp.parts[namePart] != "" && !setting.MatchString(ref.text)):
		s.composed(ref, Likely, sp.at)
	case sp.image || hasHost(ref.text):
		s.composed(ref, lookAlike, sp.at)
	}
}

// reference joins the parts. A name with a tag of its own takes nothing that is shared with others.
func (sp *split) reference(shared parts) (written, bool) {
	if hasOwnTag(cmp.Or(sp.parts[namePart], sp.parts[repositoryPart])) {
		shared = parts{}
	}
	ref, ok := parse(sp.name(cmp.Or(sp.parts[registryPart], shared[registryPart])))
	if !ok {
		return ref, false
	}
	if versioned, valid := parse(ref.text + versionSuffix(cmp.Or(sp.parts[tagPart], shared[tagPart]))); valid && reference.IsNameOnly(ref.Named) {
		ref = versioned
	}
	if exact, valid := parse(ref.text + "@sha256:" + strings.TrimPrefix(sp.parts[digestPart], "sha256:")); valid {
		ref = exact
	}
	return ref, true
}

func (s *scanner) composed(ref written, confidence Confidence, at place) {
	m := at.mention(ref, confidence)
	m.fixed, m.hosted = true, m.hosted && confidence > lookAlike
	s.mentions = append(s.mentions, m)
}

// name puts before the image's name those of the repository and the registry that it lacks.
func (sp *split) name(registry string) string {
	name := sp.parts[namePart]
	for _, prefix := range []string{sp.parts[repositoryPart], registry} {
		switch prefix = strings.TrimSuffix(prefix, "/"); {
		case prefix == "" || hasHost(name):
		case name == "" || strings.HasSuffix(prefix, "/"+name):
			name = prefix
		default:
			name = prefix + "/" + name
		}
	}
	return name
}

func versionSuffix(version string) string {
	switch {
	case version == "":
		return ""
	case strings.HasPrefix(version, "sha256:"):
		return "@" + version
	}
	return ":" + version
}

func hasOwnTag(name string) bool { return strings.Contains(path.Base(name), ":") }
