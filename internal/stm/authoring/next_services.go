package authoring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func (n *successor) raiseServices() error {
	return n.eachService("--service", maps.Keys(n.options.Services), n.raiseService)
}

// eachService applies a flag once to each service that it names, in the order of their names.
func (n *successor) eachService(flag string, names iter.Seq[string], apply func(releasefile.Service) error) error {
	for _, name := range slices.Compact(slices.Sorted(names)) {
		entry, err := n.service(name)
		if err == nil {
			err = apply(entry)
		}
		if err != nil {
			return fmt.Errorf("%s %s: %w", flag, name, err)
		}
	}
	return nil
}

// services ends with the node configuration module, if there is one.
func (n *successor) services() []releasefile.Service {
	if module := n.former.NodeConfig; module != nil {
		return append(slices.Clone(n.former.Services), *module)
	}
	return n.former.Services
}

func (n *successor) service(name string) (releasefile.Service, error) {
	var names []string
	for _, s := range n.services() {
		if names = append(names, s.Name); s.Name == name {
			return s, nil
		}
	}
	return releasefile.Service{}, fmt.Errorf("%s has no such service; it has %s", n.path(ReleaseFile), cmp.Or(strings.Join(names, ", "), "none"))
}

// serviceNode returns one of the release's services for editing.
func (n *successor) serviceNode(name string) *yaml.Node {
	if i := slices.IndexFunc(n.former.Services, func(s releasefile.Service) bool { return s.Name == name }); i >= 0 {
		return n.release.own(n.release.field(n.release.root(), "services"), i)
	}
	return n.release.field(n.release.root(), "nodeConfig")
}

func (n *successor) raiseService(entry releasefile.Service) error {
	former, err := n.readSource(entry.Chart)
	if err != nil {
		n.warnf("The former chart of %s cannot be read, so a downgrade would not be noticed: %v.", entry.Name, err)
		former.text = entry.Chart
	}
	next, err := n.nextSource(entry.Name, former, n.options.Services[entry.Name])
	if err != nil || next.text == former.text {
		return err
	}
	from, fromErr := semver.NewVersion(former.version)
	to, toErr := semver.NewVersion(next.version)
	switch was, is := former.chartName(), next.chartName(); {
	case was != "" && is != "" && was != is:
		n.replaceChart(entry, was, is)
	case fromErr != nil || toErr != nil || from.String() == to.String():
		n.sayf("%s gets another chart.", entry.Name)
	case to.LessThan(from):
		return fmt.Errorf("release %s has the chart at %s, and %s would be a downgrade", n.former.Version, former.version, next.version)
	default:
		n.sayf("%s goes from chart %s to %s.", entry.Name, former.version, next.version)
		n.minor = n.minor || to.Major() > from.Major()
	}
	n.release.set(n.serviceNode(entry.Name), "chart", next.text)
	n.addMove(&move{Service: entry, former: former, next: next})
	return nil
}

// addMove passes over a chart that only comes from another place.
func (n *successor) addMove(m *move) {
	known := m.former.local != nil && m.next.local != nil
	if m.next.version != "" && sameVersion(m.former.version, m.next.version) && (!known || m.former.appVersion == m.next.appVersion) {
		return
	}
	n.moves[m.Name] = m
	if len(m.Images)+len(m.ImageList)+len(n.former.Images) == 0 {
		return
	}
	for _, s := range []*source{&m.former, &m.next} {
		if s.local == nil {
			s.appVersion = n.options.Repositories.appVersion(s.text)
		}
	}
	m.showed = n.imagesOf(m.former.local, m.Service, n.entry.Kubernetes)
	m.shows = n.imagesOf(m.next.local, m.Service, cmp.Or(n.options.Kubernetes, n.entry.Kubernetes))
}

// nextSource takes a version or a source.
func (n *successor) nextSource(name string, former source, typed string) (source, error) {
	version := strings.TrimPrefix(typed, "v")
	if _, err := semver.StrictNewVersion(version); err != nil {
		if _, err := semver.NewVersion(typed); err == nil {
			return source{}, fmt.Errorf("%q is not a chart's version; write all three numbers", typed)
		}
		next, err := n.typedSource(typed)
		if err == nil && next.version == "" && !strings.Contains(typed, ".tgz") && !strings.Contains(typed, "@") {
			err = errors.New("the URL names no version; write " + releasefile.ChartForms)
		}
		return next, err
	}
	if sameVersion(version, former.version) {
		return former, nil
	}
	address, query := cutQuery(former.text)
	if match := versionedURL.FindStringSubmatch(address); match != nil {
		// A publisher keeps to its way with the leading v.
		if strings.HasPrefix(former.version, "v") {
			version = "v" + version
		}
		return n.readSource(match[1] + ":" + version + query)
	}
	if former.version != "" {
		if next, err := n.readSource(withVersion(former.text, strings.TrimPrefix(former.version, "v"), version)); err == nil && sameVersion(next.version, version) {
			return next, nil
		}
	}
	return source{}, fmt.Errorf("its chart is %s, which does not tell where version %s is; put that beside it, and give --service %s=SOURCE", former.text, version, name)
}

// raiseUpdater moves the updater to the version of this stm.
func (n *successor) raiseUpdater(ctx context.Context) error {
	o, former := n.options, n.formerUpdater()
	switch {
	case o.UpdaterImage == "" && versionmap.Older(former, o.UpdaterVersion):
		n.warnf("The release keeps the updater %s, and this stm is %s. --updater-image would raise it.", former, o.UpdaterVersion)
		return nil
	case o.UpdaterImage == "":
		return nil
	case versionmap.Older(o.UpdaterVersion, former):
		return fmt.Errorf("release %s has the updater %s, and the chart in this stm, %s, would be a downgrade; use a newer stm", n.former.Version, former, o.UpdaterVersion)
	}
	from, err := n.imageSource(ctx, o.UpdaterImage, o.UpdaterVersion)
	if err != nil {
		return fmt.Errorf("--updater-image: %w", err)
	}
	if changed := n.setUpdaterImage(from); former == o.UpdaterVersion {
		if changed {
			n.sayf("The updater gets another image of %s.", former)
		}
		return nil
	}
	n.sayf("The updater goes from %s to %s.", cmp.Or(former, "what is installed"), o.UpdaterVersion)
	folder, err := n.addUpdaterChart(o.UpdaterVersion)
	n.release.set(n.release.field(n.release.root(), "updater"), "chart", folder)
	return err
}

// formerUpdater returns "" if the version is not known.
func (n *successor) formerUpdater() string {
	if n.former.Updater == nil || n.former.Updater.Chart == "" {
		return ""
	}
	former, _ := n.readSource(n.former.Updater.Chart)
	return former.version
}

func (n *successor) setUpdaterImage(from string) (changed bool) {
	ref, list := updaterImage+":"+n.options.UpdaterVersion, n.release.field(n.release.root(), "images")
	i := slices.IndexFunc(n.former.Images, func(entry releasefile.Image) bool { return strings.HasPrefix(entry.Ref, updaterImage+":") })
	if i < 0 {
		appendEntry(list, scalar("ref"), scalar(ref), scalar("from"), scalar(from))
		return true
	}
	n.release.set(n.release.own(list, i), "ref", ref)
	n.release.set(list.Content[i], "from", from)
	return n.former.Images[i].From != from
}
