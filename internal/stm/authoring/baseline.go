package authoring

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"

	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

// The names of the two files that a person keeps.
const (
	ReleaseFile  = "release.yaml"
	versionsFile = "versions.yaml"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{"text": scalarText, "join": strings.Join}).ParseFS(templateFiles, "templates/*"))

// BaselineOptions say what a cluster does not show.
type BaselineOptions struct {
	Dir, Version, UpdaterVersion string
	// UpdaterImage, the sources in Charts and the folders in Programs are as typed, with paths from the working folder.
	UpdaterImage string
	// Charts and Skip name a Helm release as NAME or NAMESPACE/NAME.
	Charts       map[string]string
	Skip         []string
	Programs     map[string]string
	Repositories Repositories
	// Ask puts a question until accept takes the answer. It is nil without a terminal.
	Ask func(question string, accept func(answer string) error) error
}

// baseline is what the templates see.
type baseline struct {
	*Draft
	options   BaselineOptions
	inventory Inventory

	Kubernetes  *releasefile.Kubernetes
	Updater     struct{ Chart, Ref, From string }
	Services    []*service
	LeftOut     []string
	Images      []image
	APIVersions []string
}

// CheckUnused refuses a folder that already has a release.
func CheckUnused(dir string) error {
	d := Draft{dir: dir}
	if err := cmp.Or(mustBeAbsent(d.path(ReleaseFile)), mustBeAbsent(d.path(versionsFile))); err != nil {
		return fmt.Errorf("%w, choose another --dir, or go on from it with stm release next", err)
	}
	return nil
}

// Baseline drafts the release that a cluster is on.
func Baseline(ctx context.Context, s Inventory, o BaselineOptions) (*Draft, error) {
	b := &baseline{Draft: &Draft{dir: o.Dir, Version: o.Version}, options: o, inventory: s}
	for _, step := range []func(context.Context) error{b.addKubernetes, b.addAPIVersions, b.addServices, b.addUpdater, b.askForCharts, b.addImageValues} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	b.addImages()
	b.sayf("Helm releases: %d, and %d left out", len(b.Services), len(b.LeftOut))
	b.sayf("Images: %d, besides kubeadm's", len(b.Images))
	for _, s := range b.Services {
		if len(s.Images) > 0 {
			b.sayf("Images that %s starts, and its chart does not show: %d", s.Name, len(s.Images))
		}
	}
	for _, name := range []string{versionsFile, ReleaseFile} {
		var text bytes.Buffer
		if err := templates.ExecuteTemplate(&text, name, b); err != nil {
			return nil, err
		}
		b.create(name, text.Bytes())
		b.Gaps = append(b.Gaps, releasefile.Gaps(text.Bytes())...)
	}
	return b.Draft, ctx.Err()
}

func (b *baseline) addKubernetes(context.Context) (err error) {
	cluster := b.inventory.Kubeadm
	if cluster == nil {
		b.warnf("The release leaves Kubernetes alone: %s.", b.inventory.NotKubeadm)
		return nil
	}
	config := cluster.Config
	version, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(config.KubernetesVersion), "v"), "+")
	k := &releasefile.Kubernetes{Version: releasefile.Version(version)}
	k.DNSImageRepository, k.EtcdImageRepository = strings.TrimRight(config.DNS.ImageRepository, "/"), strings.TrimRight(config.Etcd.Local.ImageRepository, "/")
	if repository := strings.TrimRight(config.ImageRepository, "/"); repository != releasefile.OfficialRepository {
		k.ImageRepository = repository
	}
	var others []string
	for _, node := range cluster.Nodes {
		if strings.HasPrefix(node.Platform, "linux/") && !slices.Contains(k.Platforms, node.Platform) {
			k.Platforms = append(k.Platforms, node.Platform)
		}
		if node.Kubelet != nil && node.Kubelet.String() != version {
			others = append(others, node.Name+" on "+node.Kubelet.String())
		}
	}
	slices.Sort(k.Platforms)
	if len(others) > 0 {
		b.warnf("kubeadm has Kubernetes %s, which the release takes, but some kubelets differ: %s.", version, some(others))
	}
	b.sayf("Kubernetes: %s on %s", version, strings.Join(k.Platforms, ", "))
	b.Kubernetes = k
	k.Programs, err = b.programs(b.options.Programs)
	for _, platform := range k.Platforms {
		if len(k.Programs) > 0 && k.Programs[platform] == "" {
			b.warnf("The cluster has %s nodes, which --programs leaves out. Add a folder or a URL for them to kubernetes.programs.", platform)
		}
	}
	return err
}

func (b *baseline) addAPIVersions(context.Context) error {
	b.APIVersions = b.inventory.APIVersions
	for _, api := range b.inventory.SilentAPIs {
		b.warnf("The API %s does not answer, so apiVersions lacks its kinds. Add any that a chart asks about, as %[1]s/KIND.", api)
	}
	return nil
}

func (b *baseline) addUpdater(ctx context.Context) (err error) {
	u, o := &b.Updater, b.options
	u.Ref, u.From = updaterImage+":"+o.UpdaterVersion, releasefile.Gap
	if u.Chart, err = b.addUpdaterChart(o.UpdaterVersion); err != nil {
		return err
	}
	accept := func(answer string) error {
		if answer == "" {
			return nil
		}
		from, err := b.imageSource(ctx, answer, o.UpdaterVersion)
		if err == nil {
			u.From = from
		}
		return err
	}
	if o.UpdaterImage == "" && o.Ask != nil {
		return o.Ask(fmt.Sprintf("Where is the image of the updater %s? \"make image\" writes oci:dist/image:%[1]s.\n  Give %s.\n  Press Enter to fill it in later.",
			o.UpdaterVersion, releasefile.ImageForms), accept)
	}
	if err := accept(o.UpdaterImage); err != nil {
		return fmt.Errorf("--updater-image: %w", err)
	}
	return nil
}

// some names the first few of a list.
func some(names []string) string { return report.FirstNames(names, 3) }

// scalarText quotes text where YAML would take it for something else.
func scalarText(text string) (string, error) {
	node := yaml.Node{}
	if err := node.Encode(text); err != nil {
		return "", err
	}
	if strings.Contains(text, "\n") {
		node.Style = yaml.DoubleQuotedStyle
	}
	out, err := yaml.Marshal(&node)
	return strings.TrimSuffix(string(out), "\n"), err
}
