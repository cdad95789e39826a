package authoring

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"github.com/shturval-updater/shturval-updater/internal/release/kubebinary"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

func (n *successor) raiseKubernetes() error {
	k, wanted := n.former.Kubernetes, n.options.Kubernetes
	switch {
	case wanted != "" && k == nil:
		return fmt.Errorf("%s has no kubernetes section; add one with the version that the clusters run", n.path(ReleaseFile))
	case (wanted == "" || wanted == string(k.Version)) && len(n.options.Programs) > 0:
		return errors.New("--programs goes with a new --kubernetes")
	case wanted == "" || wanted == string(k.Version):
		return nil
	}
	from, to := semver.MustParse(string(k.Version)), semver.MustParse(wanted)
	switch {
	case to.LessThan(from):
		return fmt.Errorf("release %s has Kubernetes %s, and %s would be a downgrade", n.former.Version, from, to)
	case to.Major() != from.Major() || to.Minor() > from.Minor()+1:
		return fmt.Errorf("release %s has Kubernetes %s, and %s would skip a minor version; write a release with %d.%d first", n.former.Version, from, to, from.Major(), from.Minor()+1)
	}
	n.minor, n.kubernetesRaised = to.Minor() > from.Minor(), true
	n.sayf("Kubernetes goes from %s to %s.", from, to)
	section := n.release.field(n.release.root(), "kubernetes")
	n.release.set(section, "version", wanted)
	n.raiseKubeadmImages(section)
	return n.raiseBinaries(section)
}

// withVersion replaces a version in a path or a URL, unless it is only a piece of a longer one.
func withVersion(text, from, to string) string {
	// A match takes in the numbers around it, and so is the version itself only where it stands alone.
	widest := regexp.MustCompile(`[0-9.]*` + regexp.QuoteMeta(from) + `(\.*[0-9])*`)
	return widest.ReplaceAllStringFunc(text, func(match string) string {
		if match == from {
			return to
		}
		return match
	})
}

func (n *successor) withKubernetes(text string) string {
	return withVersion(text, string(n.former.Kubernetes.Version), n.options.Kubernetes)
}

func (n *successor) raiseBinaries(section *yaml.Node) error {
	folders, err := n.programs(n.options.Programs)
	if err != nil {
		return err
	}
	// The parser fills in the official binaries, which the file does not name.
	var written struct{ Programs map[string]string }
	if err := section.Decode(&written); err != nil {
		return err
	}
	for _, platform := range slices.Sorted(maps.Keys(n.former.Kubernetes.Programs)) {
		former := n.former.Kubernetes.Programs[platform]
		if _, given := folders[platform]; given || len(written.Programs)+len(n.options.Programs) == 0 {
			continue
		}
		if folders[platform] = n.withKubernetes(former); folders[platform] == former {
			n.warnf("kubernetes.programs still has %s for %s. Name a folder with the binaries of %s there, and leave this one to release %s.", former, platform, n.options.Kubernetes, n.former.Version)
		} else if !isURL(former) && mustBeAbsent(n.path(folders[platform])) == nil {
			n.warnf("Put kubeadm, kubelet and kubectl %s for %s into %s.", n.options.Kubernetes, platform, n.path(folders[platform]))
		}
	}
	for _, platform := range slices.Sorted(maps.Keys(folders)) {
		n.release.drop(section, "platforms")
		n.release.set(n.release.field(section, "programs"), platform, folders[platform])
	}
	return nil
}

func (n *successor) raiseKubeadmImages(section *yaml.Node) {
	n.raiseVersioned(n.release.root(), n.former.Images, func(entry releasefile.Image) bool { return n.answers.about(entry) != "" })
	listed := n.former.Kubernetes.Images
	if len(listed) == 0 {
		return
	}
	if others := n.raiseVersioned(section, listed, func(releasefile.Image) bool { return false }); len(others) > 0 {
		n.warnf("kubernetes.images still lists %s. Compare with: kubeadm config images list --kubernetes-version %s", strings.Join(others, ", "), n.options.Kubernetes)
	}
}

// raiseVersioned edits the entries of a section's images that are tagged with the Kubernetes version, and names the others.
func (n *successor) raiseVersioned(section *yaml.Node, entries []releasefile.Image, settled func(releasefile.Image) bool) (others []string) {
	for i, entry := range entries {
		tagged, _, _ := strings.Cut(entry.Ref, "@")
		name, _ := splitImage(entry.Ref)
		if !followsKubernetes(entry.Ref, n.former.Kubernetes.Version) || entry.For != "" || settled(entry) {
			others = append(others, path.Base(tagged))
			continue
		}
		node := n.release.own(n.release.field(section, "images"), i)
		raised := entry
		raised.Ref = n.withKubernetes(tagged)
		n.imagef("%s becomes %s, as its tag is the version of Kubernetes.", entry.Ref, raised.Ref)
		if raised.From = n.withKubernetes(entry.From); raised.From == entry.From && entry.From != "" && entry.From != name {
			n.warnf("Image %s still comes from %s. Make sure that this gives the new version.", raised.Ref, entry.From)
		}
		n.writeImage(node, raised)
	}
	return others
}

// followsKubernetes recognises, in any registry, an image of kubeadm's that has the version as its tag.
func followsKubernetes(ref string, version releasefile.Version) bool {
	name, tag := splitImage(ref)
	return slices.Contains(kubebinary.VersionedImages, path.Base(name)) && tag == "v"+string(version)
}
