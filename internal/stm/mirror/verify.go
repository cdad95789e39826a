package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// Audit is the result of Verify. The mirror is whole if it has no findings.
type Audit struct {
	Location string   `json:"location"`
	Releases []string `json:"releases"`
	Maps     []string `json:"maps"`
	// Manifests counts each once per repository. Blobs and Bytes count each distinct blob once.
	Manifests int   `json:"manifests"`
	Blobs     int   `json:"blobs"`
	Bytes     int64 `json:"bytes"`
	// Hashed is false if blobs were only looked for.
	Hashed   bool      `json:"hashed"`
	Findings []Finding `json:"findings"`
}

// Finding is one thing that is wrong with a release or a map.
type Finding struct {
	Release string `json:"release,omitempty"`
	Map     string `json:"map,omitempty"`
	// Artifact is the image, chart or set of binaries, below the prefix. It is empty for the release or map itself.
	Artifact string `json:"artifact,omitempty"`
	Problem  string `json:"problem"`
	Remedy   string `json:"remedy"`
}

const (
	remedyLoad   = "load the bundle again"
	remedyDamage = "delete it from the registry's storage, as a registry keeps the copy that it has, then load the bundle again"
	remedyAccess = "check the registry's log and the permissions of this account, then verify again"
)

// Verify audits every release and map against the keys, and all the content that they name.
// It hashes every blob, or only looks for each if quick. An error means that it could not finish.
func (m *Mirror) Verify(ctx context.Context, keys bundle.Keys, quick bool) (*Audit, error) {
	releases, err := m.releases(ctx, keys)
	if err != nil {
		return nil, err
	}
	s := m.newScanner()
	maps, err := s.maps(ctx, keys)
	if err != nil {
		return nil, err
	}
	m.step("Reading the manifests")
	for _, r := range releases {
		if err := s.explore(ctx, r.roots()); err != nil {
			return nil, err
		}
	}
	blobs := s.graph.blobs()
	blobFaults, err := m.checkBlobs(ctx, blobs, quick)
	if err != nil {
		return nil, err
	}
	audit := &Audit{Location: m.location(), Maps: []string{}, Manifests: len(s.graph), Blobs: len(blobs), Bytes: totalSize(blobs), Hashed: !quick, Findings: []Finding{}}
	seen := inspection{s.graph, blobFaults}
	for _, r := range releases {
		tagFindings, err := m.checkKubeadmTags(ctx, r, releases)
		if err != nil {
			return nil, err
		}
		audit.Releases = append(audit.Releases, r.version)
		audit.Findings = append(append(audit.Findings, seen.release(r)...), tagFindings...)
	}
	audit.addMaps(maps, seen)
	return audit, nil
}

func (a *Audit) addMaps(maps []versionMap, seen inspection) {
	if len(maps) == 0 {
		a.Findings = append(a.Findings, Finding{Problem: "there is no version map, so clusters are offered nothing", Remedy: "load the newest bundle again"})
	}
	for _, m := range maps {
		a.Maps = append(a.Maps, m.tag)
		a.Findings = append(a.Findings, seen.document(Finding{Map: m.tag}, m.at, m.fault)...)
	}
}

// inspection turns what was seen into findings.
type inspection struct {
	graph      graph
	blobFaults map[place]error
}

func (in inspection) release(r release) []Finding {
	findings := in.document(Finding{Release: r.version}, r.at, r.fault)
	for _, a := range r.artifacts() {
		findings = append(findings, in.content(Finding{Release: r.version, Artifact: a.Reference()}, placeOf(a))...)
	}
	return findings
}

// document prefers damage to the distrust that follows from it, as only the damage can be fixed.
func (in inspection) document(about Finding, at place, fault error) []Finding {
	var findings []Finding
	if at.digest != "" {
		findings = in.content(about, at)
	}
	if fault == nil || len(findings) > 0 && errors.Is(fault, bundle.ErrIncomplete) {
		return findings
	}
	// The outer error only names the object, which the finding does itself.
	if cause := errors.Unwrap(fault); cause != nil {
		fault = cause
	}
	about.Problem, about.Remedy = cutRemedy(fault.Error())
	return append(findings, about)
}

// cutRemedy splits "cause; remedy". It looks past the parentheses, in which a cause quotes the registry's own words.
func cutRemedy(message string) (problem, remedy string) {
	quoted := strings.LastIndex(message, ")") + 1
	rest, remedy, _ := strings.Cut(message[quoted:], "; ")
	return message[:quoted] + rest, cmp.Or(remedy, remedyAccess)
}

func (in inspection) content(about Finding, root place) []Finding {
	var findings []Finding
	essential := sets.New(reach(in.graph.children, root)...)
	add := func(owner place, kind string, p place, fault error) {
		if fault == nil {
			return
		}
		if !essential.Has(owner) {
			kind = "signature " + kind
		}
		about.Problem, about.Remedy = explain(fmt.Sprintf("%s %s", kind, p.digest), fault)
		if !slices.Contains(findings, about) {
			findings = append(findings, about)
		}
	}
	for _, p := range reach(in.graph.dependents, root) {
		add(p, "manifest", p, in.graph[p].fault)
		for _, blob := range in.graph[p].links.Blobs() {
			at := place{p.path, blob.Digest}
			add(p, "blob", at, in.blobFaults[at])
		}
	}
	return findings
}

func explain(what string, fault error) (problem, remedy string) {
	switch {
	case errors.Is(fault, registry.ErrNotFound):
		return what + " is missing", remedyLoad
	case errors.Is(fault, oci.ErrCorrupt):
		return what + " is damaged", remedyDamage
	case errors.Is(fault, registry.ErrUnreachable):
		return fmt.Sprintf("%s cannot be read: %v", what, fault), "see the registry's log; if that shows damage, " + remedyDamage
	}
	return fmt.Sprintf("%s cannot be read: %v", what, fault), remedyAccess
}

// checkKubeadmTags checks the only tags that an update depends on.
func (m *Mirror) checkKubeadmTags(ctx context.Context, r release, all []release) ([]Finding, error) {
	findings, err := parallel.Gather(ctx, registry.Concurrency, r.kubeadmImages(), func(ctx context.Context, image bundle.Image) (Finding, error) {
		f := Finding{Release: r.version, Artifact: image.Reference()}
		found, err := m.resolve(ctx, image.Path, image.Tag)
		switch {
		case err != nil:
			f.Problem, f.Remedy = explain("the tag by which kubeadm pulls it", err)
		case found == "":
			f.Problem, f.Remedy = "the tag by which kubeadm pulls it is missing", remedyLoad
		case found != image.Digest:
			f.Problem = fmt.Sprintf("kubeadm pulls it by tag, and that holds %s instead of %s", found, image.Digest)
			f.Remedy = "remove the tag and " + remedyLoad
			owns := func(other bundle.Image) bool { return other.Reference() == image.Reference() && other.Digest == found }
			if i := slices.IndexFunc(all, func(other release) bool { return slices.ContainsFunc(other.kubeadmImages(), owns) }); i >= 0 {
				f.Remedy = fmt.Sprintf("release %s needs that one, so remove this release with stm mirror prune --release %s, and ask the publisher for one with the same image", all[i].version, r.version)
			}
		}
		return f, m.outage(ctx, err)
	})
	return slices.DeleteFunc(findings, func(f Finding) bool { return f.Problem == "" }), err
}
