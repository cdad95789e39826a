package images

import (
	"fmt"

	"github.com/distribution/reference"
)

// injected is the image that Istio's charts give to a container whose real image a webhook fills in.
const injected = "auto"

// mention is one place that names an image, or seems to.
type mention struct {
	// ref lacks a tag where a binary is going to add one.
	ref        reference.Named
	confidence Confidence
	where      string
	object     *object
	// in is the string whose value holds the reference, from start up to end.
	in         *scalar
	start, end int
	// fixed marks a place that cannot take another spelling.
	fixed bool
	// whole marks a reference that is all of its string, or all that follows "--flag=".
	whole bool
	// hosted marks a reference that spells out its host, and plain is as in Finding.
	hosted, plain bool
}

func (m mention) blocker() string {
	switch {
	case m.confidence == Certain:
		return ""
	case reference.IsNameOnly(m.ref):
		return "the chart gives it no tag"
	case onlyInCluster(m.ref):
		return "its host can be reached only inside a cluster"
	}
	return ""
}

func (at place) mention(ref written, confidence Confidence) mention {
	return mention{
		ref: ref.Named, confidence: confidence, hosted: hasHost(ref.text),
		where: at.object.name + ": " + at.label, object: at.object, fixed: at.fixed,
	}
}

// runtimeImage notes a string that a container runtime will read as it stands.
func (s *scanner) runtimeImage(in *scalar, at place) {
	text, start := in.trimmed()
	if text == "" || text == injected {
		return
	}
	ref, ok := parse(text)
	if !ok {
		// Custom resources and embedded files hold templates of their own, such as "$(params.image)".
		if _, err := Normalize(text); at.certain() && !at.object.custom && s.malformed == nil {
			s.malformed = fmt.Errorf("%s: %w", at.object.name, err)
		}
		return
	}
	m := at.mention(ref, Likely)
	if at.certain() {
		m.confidence, m.plain = Certain, true
	}
	// An alias may use a bare word as something else, such as a name.
	m.fixed = m.fixed || in.node.Anchor != "" && reference.IsNameOnly(ref.Named)
	m.ref, m.in, m.start, m.end, m.whole = reference.TagNameOnly(ref.Named), in, start, start+len(text), true
	s.mentions = append(s.mentions, m)
}

// token notes a word of a string, if it is a reference with a tag or a digest.
func (s *scanner) token(in *scalar, t token, at place) {
	ref, ok := parse(t.text)
	if !ok || reference.IsNameOnly(ref.Named) || at.hint == saysCredential || at.hint == saysAddress && ref.mayBeAddress() {
		return
	}
	m := at.mention(ref, ref.judge(at.hint, at.object.secret))
	m.in, m.start, m.end, m.whole = in, t.start, t.end, t.whole
	m.plain = t.whole && (at.variable || at.argument && t.key != "") && in.document.parent == nil
	if t.continued {
		m.confidence, m.hosted, m.fixed = lookAlike, false, true
	}
	// Nothing tells whether "redis:7" is the image or a server, so neither it nor the image may change.
	m.fixed = m.fixed || m.confidence == lookAlike && ref.mayBeAddress()
	s.mentions = append(s.mentions, m)
}

// trustRegistries raises what lies on the host of a Certain image, which is then known to be a registry.
func (s *scanner) trustRegistries() {
	registries := map[string]bool{}
	for _, m := range s.mentions {
		if m.confidence == Certain {
			registries[reference.Domain(m.ref)] = true
		}
	}
	for i, m := range s.mentions {
		if m.hosted && registries[reference.Domain(m.ref)] && !reference.IsNameOnly(m.ref) {
			s.mentions[i].confidence = max(m.confidence, Likely)
		}
	}
}
