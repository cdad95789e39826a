package mirror

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// PrunePlan says what a prune deletes.
type PrunePlan struct {
	Location string `json:"location"`
	// Releases are removed, and Remaining stay.
	Releases  []string `json:"releases"`
	Remaining []string `json:"remaining"`
	// Maps are removed too.
	Maps []string `json:"maps,omitempty"`
	// Manifests are in the order of their deletion.
	Manifests []Deletion `json:"manifests"`
	// Bytes is what a garbage collection can free afterwards, unless repositories that prune does not read share it.
	Bytes int64 `json:"bytes"`
	// Notes say what stays though it is old, and why, and name the releases whose signature was not accepted.
	Notes []string `json:"notes"`

	listed map[string]sets.Set[string]
	phases []phase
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
	// going starts as the old releases, and staying as the others.
	going, staying []release
	// usable holds the versions that some cluster may accept, less those that are named.
	usable sets.Set[string]
	// candidates are the manifests that the old releases and maps lead to, and kept all that must stay.
	candidates []place
	kept       sets.Set[place]
}

// planPrune decides without any I/O.
func planPrune(s stock) (*PrunePlan, error) {
	p := &prunePlanner{stock: s, going: s.old, staying: slices.Clone(s.remaining), usable: sets.New[string](), kept: sets.New[place]()}
	p.plan = &PrunePlan{Releases: []string{}, Manifests: []Deletion{}, Notes: []string{}, listed: s.listed}
	for _, r := range slices.Concat(s.old, s.remaining) {
		if (r.fault == nil || p.foreign(r)) && !slices.Contains(s.Releases, r.version) {
			p.usable.Insert(r.version)
		}
	}
	p.candidates = reach(s.graph.dependents, slices.Concat(rootsOf(s.old), p.mapRoots())...)
	p.keep(rootsOf(s.remaining)...)
	p.spareForeign()
	p.spareForClusters()
	p.spareChannels()
	p.keepStrangers()
	p.spareTagged()
	if err := p.spareStops(); err != nil {
		return nil, err
	}
	p.keepUnvouched()
	p.keepPulled()
	p.keepForNeighbours()
	if err := p.check(); err != nil {
		return nil, err
	}
	p.schedule()
	return p.plan, nil
}

func (p *prunePlanner) mapRoots() (roots []place) {
	for _, m := range p.oldMaps {
		roots = append(roots, m.at)
	}
	return roots
}

func (p *prunePlanner) keep(roots ...place) {
	p.kept.Insert(reach(p.graph.dependents, roots...)...)
}

func (p *prunePlanner) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.plan.Notes, note) {
		p.plan.Notes = append(p.plan.Notes, note)
	}
}

func (p *prunePlanner) noteDistrust(r release) {
	switch {
	case r.content == nil:
		p.note("release %s cannot be read, so it goes without its content; to prune that too, load its bundle first", r.version)
	case r.fault != nil:
		p.note("release %s is not trusted, as after an interrupted prune; only manifests that a load has tagged go with it", r.version)
	}
}

// check fails wherever something that must stay could be hidden.
func (p *prunePlanner) check() error {
	if len(p.old) == 0 {
		return nil
	}
	for _, r := range p.staying {
		if r.content == nil || r.fault != nil && !errors.Is(r.fault, bundle.ErrUntrusted) {
			return r.fault
		}
		for _, at := range reach(p.graph.children, r.roots()...) {
			if fault := p.graph[at].fault; fault != nil && r.fault == nil {
				problem, remedy := explain("manifest "+at.String(), fault)
				return fmt.Errorf("release %s: %s; %s", r.version, problem, remedy)
			}
		}
	}
	if !slices.ContainsFunc(p.staying, func(r release) bool { return r.fault == nil }) {
		return fmt.Errorf("no release that the keys have signed would be left: %w", p.staying[0].fault)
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
