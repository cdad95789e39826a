package authoring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// NextOptions say what changes. Paths, but for those in the file, are from the working folder.
type NextOptions struct {
	Dir string
	// Version is chosen if it is empty.
	Version, Kubernetes string
	// Services maps a name to a chart's version or source.
	Services                     map[string]string
	Programs                     map[string]string
	UpdaterImage, UpdaterVersion string
	// Remove names the services that the release is to uninstall.
	Remove []string
	// Images maps a reference or a pattern, and ImageLists a service, to what becomes of it.
	Images, ImageLists map[string]string
	// Repositories know the appVersion of a chart that is not on this machine.
	Repositories Repositories
	// AllowEmpty is for a release whose changes are then made by hand.
	AllowEmpty bool
}

// successor edits a release into the next.
type successor struct {
	*Draft
	options NextOptions
	// former, versions and entry are as the files were.
	former              *releasefile.File
	versions            *versionmap.Map
	entry               versionmap.Release
	formerText, mapText []byte
	release             *document
	// moves holds the services that get another version, by name.
	moves   map[string]*move
	answers answers
	// sections are by a service's name, and the top level's is "".
	sections map[string]*imageSection
	// outlived holds the images that go, by what they were "for".
	outlived                        map[string][]string
	unsettled                       UnsettledError
	kubernetesRaised, imagesChanged bool
	// minor is true after a change that is more than a patch.
	minor bool
}

// Next drafts the release that follows the one in a folder.
func Next(ctx context.Context, o NextOptions) (*Draft, error) {
	given, err := readAnswers(o.Images)
	if err != nil {
		return nil, err
	}
	n := &successor{Draft: &Draft{dir: o.Dir}, options: o, moves: map[string]*move{}, answers: given}
	updater := func() error { return n.raiseUpdater(ctx) }
	for _, step := range []func() error{n.readRelease, n.readMap, n.raiseKubernetes, n.raiseServices, updater, n.settleImages, n.dropFormer, n.removeServices, n.chooseVersion, n.addFiles} {
		if err := cmp.Or(step(), helmchart.Runaway()); err != nil {
			return nil, err
		}
	}
	return n.Draft, nil
}

func (n *successor) readRelease() (err error) {
	name := n.path(ReleaseFile)
	if n.formerText, err = safetext.ReadFile(name, releasefile.MaxSize); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no %s; name its folder with --dir, or write the first with stm release init", name)
	} else if err != nil {
		return err
	}
	_, strictErr := releasefile.Parse(n.formerText)
	if n.former, err = releasefile.ParseKnown(n.formerText); err != nil {
		return fmt.Errorf("%s: %w", name, cmp.Or(strictErr, err))
	}
	if strictErr != nil {
		n.warnf("What this stm does not know is carried over, and its build refuses it. %s: %v.", name, strictErr)
	}
	if n.release, err = parseDocument(n.formerText); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (n *successor) readMap() (err error) {
	name := n.path(n.former.VersionMap)
	if n.mapText, err = safetext.ReadFile(name, releasefile.MaxSize); err != nil {
		return fmt.Errorf("read the version map: %w", err)
	}
	if n.versions, err = versionmap.Parse(n.mapText); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	var listed bool
	if n.entry, listed = n.versions.Find(string(n.former.Version)); !listed {
		return fmt.Errorf("%s does not list release %s; add it first", name, n.former.Version)
	}
	if k := n.former.Kubernetes; k != nil && string(k.Version) != n.entry.Kubernetes {
		return fmt.Errorf("release %s has Kubernetes %s, but its entry in %s has kubernetes: %q; make them agree", n.former.Version, k.Version, name, n.entry.Kubernetes)
	}
	return nil
}

func (n *successor) chooseVersion() error {
	if len(n.Summary) == 0 && !n.imagesChanged && !n.options.AllowEmpty {
		return fmt.Errorf("nothing would change from release %s; give a newer --kubernetes, --service or --updater-image, or --allow-empty to edit the next release by hand", n.former.Version)
	}
	former := semver.MustParse(string(n.former.Version))
	chosen := former.IncPatch()
	if n.minor {
		chosen = former.IncMinor()
	}
	n.Version = cmp.Or(n.options.Version, chosen.String())
	if !versionmap.Older(former.String(), n.Version) {
		return fmt.Errorf("--version %s is not above %s, the version of %s", n.Version, former, n.path(ReleaseFile))
	}
	if _, taken := n.versions.Find(n.Version); taken && !n.wasCutOff() {
		return fmt.Errorf("%s already lists release %s; choose another with --version", n.path(n.former.VersionMap), n.Version)
	}
	return nil
}

// wasCutOff is true if the same command has written all but the release file, which comes last.
func (n *successor) wasCutOff() bool {
	entry, _ := n.versions.Find(n.Version)
	return strings.HasSuffix(entry.From, n.entry.Version) && entry.Withdrawn == "" && mustBeAbsent(n.path(keptName(n.Version))) == nil &&
		holds(n.path(keptName(n.entry.Version)), n.formerText) && holds(n.path(notesName(n.Version)), n.notes())
}

func keptName(version string) string  { return "release-" + version + ".yaml" }
func notesName(version string) string { return "notes-" + version + ".md" }

// dropFormer takes out what belonged to the former release alone.
func (n *successor) dropFormer() error {
	root := n.release.root()
	// No cluster stops at a withdrawn release, so its removals are still to be made.
	if len(n.former.Remove) > 0 && n.entry.Withdrawn == "" {
		n.release.drop(root, "remove")
	}
	n.dropHostActions()
	return nil
}

// dropHostActions takes out the script and the reboot, for which every node would be drained again.
// The components stay, as a node that has them is left alone.
func (n *successor) dropHostActions() {
	h, root := n.former.Host, n.release.root()
	if h == nil || h.Script == "" && !h.Reboot {
		return
	}
	var actions []string
	if h.Script != "" {
		actions = append(actions, "script: "+h.Script)
	}
	if h.Reboot {
		actions = append(actions, "reboot: true")
	}
	fields := strings.Join(actions, ", ")
	if n.entry.Withdrawn != "" {
		n.warnf("host keeps {%s}, as release %s is withdrawn. Every node is drained for that, even one that had it then.", fields, n.former.Version)
		return
	}
	n.warnf("host loses {%s}, which was for release %s. Put it back to have it happen on every node again.", fields, n.former.Version)
	if len(h.Components) == 0 {
		n.release.drop(root, "host")
		return
	}
	n.release.drop(n.release.field(root, "host"), "script")
	n.release.drop(n.release.field(root, "host"), "reboot")
}

// addFiles keeps the former release before it replaces anything.
func (n *successor) addFiles() error {
	root, notes := n.release.root(), notesName(n.Version)
	n.release.set(root, "version", n.Version)
	if i := keyIndex(root, "versionMap"); i >= 0 && keyIndex(root, "notes") < 0 {
		root.Content = slices.Insert(root.Content, i+2, scalar("notes"), scalar(""))
	}
	n.release.set(root, "notes", notes)
	release, err := n.release.bytes()
	if n.Gaps = releasefile.Gaps(release); err == nil && len(n.Gaps) == 0 {
		_, err = releasefile.ParseKnown(release)
	}
	if err != nil {
		return fmt.Errorf("the next %s: %w", ReleaseFile, err)
	}
	versions, err := n.nextMap()
	if err != nil {
		return fmt.Errorf("the next %s: %w", n.former.VersionMap, err)
	}
	kept := keptName(n.entry.Version)
	n.Former = n.path(kept)
	n.create(kept, n.formerText)
	n.create(notes, n.notes())
	n.replace(n.former.VersionMap, n.mapText, versions)
	n.replace(ReleaseFile, n.formerText, release)
	return nil
}

func (n *successor) notes() []byte {
	text := fmt.Sprintf("# %s\n\nChanges since %s:\n\n", n.Version, n.former.Version)
	for _, change := range n.Summary {
		text += "- " + change + "\n"
	}
	return []byte(text)
}

// nextMap lets only the former release update to the new one. A cluster that is further behind then passes through
// each release, with its removals and its charts' migrations.
func (n *successor) nextMap() ([]byte, error) {
	if _, listed := n.versions.Find(n.Version); listed {
		return n.mapText, nil
	}
	d, err := parseDocument(n.mapText)
	if err != nil {
		return nil, err
	}
	revision := d.field(d.root(), "revision")
	revision.Tag, revision.Style, revision.Value = "!!int", 0, strconv.FormatInt(n.versions.Revision+1, 10)
	from := scalar(n.entry.Version)
	if from.Style = yaml.DoubleQuotedStyle; n.entry.Withdrawn != "" && strings.TrimSpace(n.entry.From) != "" {
		from.Value = n.entry.From + " || " + from.Value
	}
	pairs := []*yaml.Node{scalar("version"), scalar(n.Version)}
	if n.entry.Kubernetes != "" {
		pairs = append(pairs, scalar("kubernetes"), scalar(cmp.Or(n.options.Kubernetes, n.entry.Kubernetes)))
	}
	appendEntry(d.field(d.root(), "releases"), append(pairs, scalar("from"), from)...)
	text, err := d.bytes()
	if err == nil {
		_, err = versionmap.Parse(text)
	}
	return text, err
}
