package mirror

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// spare keeps an old release whole. It reports whether that is news.
func (p *prunePlanner) spare(version, format string, args ...any) bool {
	i := slices.IndexFunc(p.going, func(r release) bool { return r.version == version })
	if i < 0 {
		return false
	}
	p.keep(p.going[i].roots()...)
	p.staying, p.going = append(p.staying, p.going[i]), slices.Delete(slices.Clone(p.going), i, i+1)
	p.note("release %s stays whole, as %s", version, fmt.Sprintf(format, args...))
	return true
}

func (p *prunePlanner) goes(version string) bool {
	return slices.ContainsFunc(p.going, func(r release) bool { return r.version == version })
}

// foreign is true for a release that somebody has signed, though with none of the keys.
// An interrupted prune may leave a load's copy of a signature, or a list of referrers that are gone.
func (p *prunePlanner) foreign(r release) bool {
	return errors.Is(r.fault, bundle.ErrUntrusted) && slices.ContainsFunc(p.graph[r.at].attached, func(at place) bool {
		counts := func(tag string) bool { return tag == names.OriginalTag(tag) }
		return p.present(at) && len(p.graph[at].links.Manifests) == 0 && (len(p.tags[at]) == 0 || slices.ContainsFunc(p.tags[at], counts))
	})
}

func (p *prunePlanner) spareForeign() {
	for _, r := range p.going {
		if p.foreign(r) && !slices.Contains(p.Releases, r.version) {
			p.spare(r.version, "none of the keys has signed it; if it is yours, add its key with --key, or name it with --release")
		}
	}
}

// spareChannels keeps all that a channel offers if it would have nothing left, as the prune was then not meant for it.
func (p *prunePlanner) spareChannels() {
	for _, m := range p.channels {
		var offered []string
		for _, entry := range m.Releases {
			if entry.Withdrawn == "" && p.usable.Has(entry.Version) {
				offered = append(offered, entry.Version)
			}
		}
		if len(offered) == 0 || !p.isBelow(offered[len(offered)-1]) {
			continue
		}
		for _, version := range offered {
			p.spare(version, "channel %s offers nothing after %s; --below %[2]s prunes that channel", m.Channel, offered[len(offered)-1])
		}
	}
}

func (p *prunePlanner) spareForClusters() {
	for _, c := range p.Clusters {
		p.spare(c.Installed, "cluster %s runs it", c.Name)
		for _, version := range c.Needs {
			p.spare(version, "cluster %s needs it for an update or for its nodes", c.Name)
		}
	}
}

// spareTagged keeps a release whose manifest or signature must stay, as clusters would still accept it.
func (p *prunePlanner) spareTagged() {
	for _, r := range p.going {
		if r.at.digest != "" && slices.ContainsFunc(reach(p.graph.dependents, r.at), p.kept.Has) {
			p.spare(r.version, "its manifest or a signature of it must stay")
		}
	}
}

// spareStops keeps the way from each cluster and each release that stays to all that is newer, or yet to be loaded.
func (p *prunePlanner) spareStops() error {
	for again := true; again && len(p.going) > 0; {
		again = false
		var starts []string
		for _, c := range p.Clusters {
			starts = append(starts, c.Installed)
		}
		for _, r := range p.staying {
			starts = append(starts, r.version)
		}
		for _, m := range p.channels {
			for _, from := range starts {
				spared, err := p.spareStopsFrom(m, from)
				if again = again || spared; err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (p *prunePlanner) spareStopsFrom(m *versionmap.Map, from string) (spared bool, _ error) {
	if _, listed := m.Find(from); !listed || !slices.ContainsFunc(p.going, func(r release) bool { return versionmap.Older(from, r.version) }) {
		return false, nil
	}
	routes, err := m.Routes(versionmap.Query{From: from, Present: p.usable.Has})
	if err != nil {
		return false, err
	}
	for _, target := range m.Releases {
		stays := slices.ContainsFunc(p.staying, func(r release) bool { return r.version == target.Version })
		awaited := !p.usable.Has(target.Version) && !p.isBelow(target.Version)
		if !stays && !awaited || !versionmap.Older(from, target.Version) {
			continue
		}
		stops, _ := routes.To(target.Version) // Where there is no route, none is lost.
		for _, stop := range stops {
			if stays && slices.Contains(p.Releases, stop.Version) && p.goes(stop.Version) {
				p.note("release %s goes as it is named, and a cluster on %s has no way past it in channel %s", stop.Version, from, m.Channel)
			} else if p.usable.Has(stop.Version) && p.spare(stop.Version, "the route from %s to %s in channel %s goes through it", from, target.Version, m.Channel) {
				spared = true
			}
		}
	}
	return spared, nil
}
