package mirror

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
)

// ourTags returns the tags that a load of the old releases gives, as "path:tag".
func (p *prunePlanner) ourTags() map[string]bool {
	ours := map[string]bool{}
	for _, c := range p.candidates {
		for _, tag := range append(names.SubjectTags(c.digest), names.DigestTag(c.digest)) {
			ours[c.path+":"+tag] = true
		}
	}
	for _, r := range p.old {
		ours[names.ReleasePath+":"+r.version] = true
	}
	for _, m := range p.oldMaps {
		ours[names.ChannelPath+":"+m.tag] = true
	}
	return ours
}

// keepStrangers keeps what others have put or tagged here, with all that it needs.
func (p *prunePlanner) keepStrangers() {
	ours, candidate, shared := p.ourTags(), sets.New(p.candidates...), p.kept.Clone()
	named := map[place][]string{}
	for _, r := range p.old {
		for _, a := range r.artifacts() {
			named[placeOf(a)] = append(named[placeOf(a)], a.Tag)
		}
	}
	for _, at := range slices.SortedFunc(maps.Keys(p.tags), comparePlaces) {
		i := slices.IndexFunc(p.tags[at], func(tag string) bool {
			return !ours[at.path+":"+names.OriginalTag(tag)] && !slices.Contains(named[at], tag)
		})
		switch {
		case shared.Has(at):
		case !candidate.Has(at):
			p.keep(at)
			if slices.ContainsFunc(reach(p.graph.children, at), func(child place) bool { return candidate.Has(child) && !shared.Has(child) }) {
				p.note("what %s:%s lists stays, as that index belongs to no old release", at.path, p.tags[at][0])
			}
		case i >= 0:
			p.keep(at)
			p.note("%s stays, as it also has the tag %s, which no old release gave it", at, p.tags[at][i])
		}
	}
}

// keepUnvouched limits what an unsigned list can have deleted to the manifests that a load has marked.
func (p *prunePlanner) keepUnvouched() {
	trusted := slices.DeleteFunc(slices.Clone(p.old), func(r release) bool { return r.fault != nil })
	vouched := sets.New(rootsOf(trusted)...)
	for _, r := range p.going {
		for _, a := range r.artifacts() {
			at := placeOf(a)
			if !vouched.Has(at) && !p.kept.Has(at) && p.present(at) && !slices.Contains(p.tags[at], names.DigestTag(at.digest)) {
				p.keep(at)
				p.note("%s stays, as only the untrusted release %s names it and no load has tagged it", a.Reference(), r.version)
			}
		}
	}
}

// keepPulled keeps what nodes may pull though no release that stays has its digest.
func (p *prunePlanner) keepPulled() {
	named := map[string]string{}
	for _, r := range p.staying {
		for _, a := range r.artifacts() {
			named[a.Reference()] = r.version
		}
	}
	for _, at := range p.candidates {
		if !p.kept.Has(at) && p.present(at) && !names.HoldsDocuments(at.path) {
			if why := p.whoPulls(at, named); why != "" {
				p.keep(at)
				p.note("%s stays, as %s", p.nameAt(at), why)
			}
		}
	}
}

func (p *prunePlanner) whoPulls(at place, named map[string]string) string {
	for _, tag := range p.tags[at] {
		if version := named[at.path+":"+tag]; version != "" {
			return fmt.Sprintf("release %s names the tag %s, which would go with it", version, tag)
		}
	}
	for _, c := range p.Clusters {
		if c.runs(p.prefix, at, p.tags[at]) {
			return fmt.Sprintf("a pod or a workload of cluster %s has that image", c.Name)
		}
	}
	// An update leaves that setting alone, and a node without the image starts no pod.
	if path.Base(at.path) == "pause" {
		return "the container runtime of a node may name it as its sandbox image"
	}
	return ""
}

func (p *prunePlanner) keepForNeighbours() {
	var denied []string
	for _, n := range p.neighbours {
		if n.denied {
			denied = append(denied, n.location)
		}
		digests, tags := sets.New[place](), sets.New[string]()
		for _, a := range n.artifacts {
			digests.Insert(reach(p.graph.children, placeOf(a))...)
			tags.Insert(a.Reference())
		}
		for _, at := range p.candidates {
			if !p.kept.Has(at) && (digests.Has(at) || slices.ContainsFunc(p.tags[at], func(tag string) bool { return tags.Has(at.path + ":" + tag) })) {
				p.keep(at)
				p.note("%s stays, as the mirror %s needs it", p.nameAt(at), n.location)
			}
		}
	}
	if len(denied) > 0 {
		p.note("the registry does not tell this account whether there is another mirror at %s; if there is one, prune with an account that can read it", report.Names(denied))
	}
}

// nameAt prefers the tag that people know.
func (p *prunePlanner) nameAt(at place) string {
	if i := slices.IndexFunc(p.tags[at], func(tag string) bool { return tag != names.DigestTag(at.digest) }); i >= 0 {
		return at.path + ":" + p.tags[at][i]
	}
	return at.String()
}
