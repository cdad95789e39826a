package mirror

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// PrunePlan says what a prune deletes.
type PrunePlan struct {
	Location string `json:"location"`
	// Releases are removed, and Remaining stay.
	Releases  []string `json:"releases"`
	Remaining []string `json:"remaining"`
	// Manifests are in the order of their deletion.
	Manifests []Deletion `json:"manifests"`
	// Bytes is what a garbage collection can free afterwards, unless repositories that prune does not read share it.
	Bytes int64 `json:"bytes"`
	// Notes name what stays though it is old, and the releases whose signature was not accepted.
	Notes []string `json:"notes"`

	versions []string
	phases   []phase
}

// Deletion is a manifest that goes, with all of its tags.
type Deletion struct {
	Path   string        `json:"path"`
	Digest digest.Digest `json:"digest"`
	Tags   []string      `json:"tags,omitempty"`
}

// phase is deletions that must all be done before the next phase starts.
type phase struct {
	what string
	// waves has dependents before what they depend on, so that a new plan still finds whatever is left.
	waves [][]place
	// listed holds the manifests that an index lists.
	listed map[place]bool
}

// stock is all that a plan is made from.
type stock struct {
	old, remaining []release
	graph          graph
	tags           map[place][]string
}

func rootsOf(releases []release) []place {
	var roots []place
	for _, r := range releases {
		roots = append(roots, r.roots()...)
	}
	return roots
}

type prunePlanner struct {
	stock
	plan *PrunePlan
	// candidates are the manifests that the old releases lead to, and kept all that must stay.
	candidates []place
	kept       sets.Set[place]
}

// planPrune decides without any I/O.
func planPrune(s stock) (*PrunePlan, error) {
	p := &prunePlanner{stock: s, plan: &PrunePlan{Releases: []string{}, Manifests: []Deletion{}, Notes: []string{}}, kept: sets.New[place]()}
	p.candidates = reach(s.graph.dependents, rootsOf(s.old)...)
	p.keep(rootsOf(s.remaining)...)
	p.keepStrangers()
	p.keepUnvouched()
	going, staying := p.sortReleases()
	if err := p.check(append(staying, s.remaining...)); err != nil {
		return nil, err
	}
	for _, r := range slices.Concat(s.old, s.remaining) {
		p.plan.versions = append(p.plan.versions, r.version)
	}
	p.schedule(going)
	return p.plan, nil
}

func (p *prunePlanner) keep(roots ...place) {
	p.kept.Insert(reach(p.graph.dependents, roots...)...)
}

func (p *prunePlanner) note(format string, args ...any) {
	p.plan.Notes = append(p.plan.Notes, fmt.Sprintf(format, args...))
}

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
		i := slices.IndexFunc(p.tags[at], func(tag string) bool { return !ours[at.path+":"+tag] && !slices.Contains(named[at], tag) })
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
	for _, r := range p.old {
		for _, a := range r.artifacts() {
			at := placeOf(a)
			if !vouched.Has(at) && !p.kept.Has(at) && p.present(at) && !slices.Contains(p.tags[at], names.DigestTag(at.digest)) {
				p.keep(at)
				p.note("%s stays, as only the untrusted release %s names it and no load has tagged it", nameOf(a), r.version)
			}
		}
	}
}

// sortReleases spares an old release whose manifest or signature must stay, as clusters would still accept it.
func (p *prunePlanner) sortReleases() (going, staying []release) {
	for _, r := range p.old {
		switch {
		case r.at.digest == "":
			p.note("the tag %s:%s leads to no manifest, so it cannot be deleted by digest; clusters ignore it", r.at.path, r.version)
		case slices.ContainsFunc(reach(p.graph.dependents, r.at), p.kept.Has):
			p.keep(r.roots()...)
			p.note("release %s stays whole, as its manifest or a signature of it must stay", r.version)
			staying = append(staying, r)
		default:
			p.noteDistrust(r)
			going, p.plan.Releases = append(going, r), append(p.plan.Releases, r.version)
		}
	}
	for _, r := range slices.Concat(staying, p.remaining) {
		p.plan.Remaining = append(p.plan.Remaining, r.version)
	}
	return going, staying
}

func (p *prunePlanner) noteDistrust(r release) {
	switch {
	case r.content == nil:
		p.note("release %s cannot be read, so it goes without its content; to prune that too, load its bundle first", r.version)
	case r.fault != nil:
		p.note("release %s is not trusted, as after an interrupted prune or a change of keys; only manifests that a load has tagged go with it", r.version)
	}
}

// check fails wherever something that must stay could be hidden.
func (p *prunePlanner) check(staying []release) error {
	for _, r := range staying {
		if r.fault != nil {
			return r.fault
		}
		for _, at := range reach(p.graph.children, r.roots()...) {
			if fault := p.graph[at].fault; fault != nil {
				problem, remedy := explain("manifest "+at.String(), fault)
				return fmt.Errorf("release %s: %s; %s", r.version, problem, remedy)
			}
		}
	}
	for _, r := range p.old {
		if errors.Is(r.fault, registry.ErrUnreachable) || errors.Is(r.fault, registry.ErrUnauthorized) {
			return r.fault
		}
	}
	for _, at := range slices.SortedFunc(maps.Keys(p.graph), comparePlaces) {
		if fault := p.graph[at].fault; !settled(fault) {
			return fmt.Errorf("read %s: %w", at, fault)
		}
	}
	return nil
}

func (p *prunePlanner) present(at place) bool {
	return !errors.Is(p.graph[at].fault, registry.ErrNotFound)
}
