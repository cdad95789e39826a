package authoring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"github.com/shturval-updater/shturval-updater/internal/releasefile"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func (n *successor) raiseServices() error {
	for _, name := range slices.Sorted(maps.Keys(n.options.Services)) {
		entry, node, err := n.service(name)
		if err == nil {
			err = n.raiseService(entry, node, n.options.Services[name])
		}
		if err != nil {
			return fmt.Errorf("--service %s: %w", name, err)
		}
	}
	return nil
}

func (n *successor) service(name string) (releasefile.Service, *yaml.Node, error) {
	var names []string
	if module := n.former.NodeConfig; module != nil {
		if names = append(names, module.Name); module.Name == name {
			return *module, n.release.field(n.release.root(), "nodeConfig"), nil
		}
	}
	for i, s := range n.former.Services {
		if names = append(names, s.Name); s.Name == name {
			return s, n.release.own(n.release.field(n.release.root(), "services"), i), nil
		}
	}
	return releasefile.Service{}, nil, fmt.Errorf("%s has no such service; it has %s", n.path(ReleaseFile), cmp.Or(strings.Join(names, ", "), "none"))
}

func (n *successor) raiseService(entry releasefile.Service, node *yaml.Node, typed string) error {
	former, err := n.readSource(entry.Chart)
	if err != nil {
		n.warnf("The former chart of %s cannot be read, so a downgrade would not be noticed: %v.", entry.Name, err)
		former.text = entry.Chart
	}
	next, err := n.nextSource(entry.Name, former, typed)
	if err != nil || next.text == former.text {
		return err
	}
	from, fromErr := semver.NewVersion(former.version)
	to, toErr := semver.NewVersion(next.version)
	switch {
	case fromErr != nil || toErr != nil || from.String() == to.String():
		n.sayf("%s gets another chart.", entry.Name)
	case to.LessThan(from):
		return fmt.Errorf("release %s has the chart at %s, and %s would be a downgrade", n.former.Version, former.version, next.version)
	default:
		n.sayf("%s goes from chart %s to %s.", entry.Name, former.version, next.version)
		n.minor, n.raised = n.minor || to.Major() > from.Major(), append(n.raised, entry.Name)
	}
	n.release.set(node, "chart", next.text)
	return nil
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
