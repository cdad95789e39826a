package install

import (
	"context"
	"fmt"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
)

var helmTimeout = &metav1.Duration{Duration: 5 * time.Minute}

// ownValues are the chart's values that come from elsewhere.
var ownValues = [][2]string{
	{"platformVersion", "--version"}, {"channel.repository", "--from"}, {"channel.channel", "--channel"},
	{"channel.publicKey", "--key"}, {"channel.publicKeys", "--key"}, {"channel.caBundle", "--ca-file"},
	{"channel.plainHTTP", "--plain-http"}, {"channel.pullSecret", "--pull-username"}, {"image", "the release"},
	{"releaseDigest", "the release"}, {"releaseChart", "the release"}, {"releaseImage", "the release"}, {"releasePullSecret", "the release"},
}

// CheckValues refuses the values that an installation sets itself.
func CheckValues(values map[string]any) error {
	for _, own := range ownValues {
		if _, given, _ := unstructured.NestedFieldNoCopy(values, strings.Split(own[0], ".")...); given {
			return fmt.Errorf("the value %s comes from %s; leave it out", own[0], own[1])
		}
	}
	return nil
}

// values returns the administrator's with those that follow from the command line.
func (p *Plan) values() map[string]any {
	keys := []any{}
	for _, key := range p.trustedKeys() {
		keys = append(keys, key)
	}
	own := map[string]any{"channel": map[string]any{
		"repository": p.Mirror, "channel": p.channelName(), "publicKey": "", "publicKeys": keys,
		"caBundle": p.settings.CA, "plainHTTP": p.settings.PlainHTTP, "pullSecret": p.secretName(),
	}}
	if p.found.deployment == nil || p.found.record == nil {
		own["platformVersion"] = p.Version
	}
	return loader.MergeMaps(p.opts.Values, own)
}

func (p *Plan) planChart(ctx context.Context) error {
	if _, halfway, past := p.found.unfinished(); p.chart == nil || p.found.deployment != nil && halfway {
		if past && p.found.deployment != nil {
			p.useRunningUpdater()
		}
		p.chart = nil
		return nil
	}
	w := p.chart
	w.Optional, w.Settings, w.Values["releasePullSecret"] = false, p.values(), p.secretName()
	if err := p.checkChart(ctx); err != nil {
		return err
	}
	switch settled, left, err := p.helm.Settled(*w); {
	case err != nil:
		return fmt.Errorf("read Helm release %s: %w", w.Name, err)
	case left != "":
		p.note("The updater %s, and stays as it is", left)
		if p.found.deployment != nil {
			p.useRunningUpdater()
		}
		p.chart = nil
	case settled:
		p.chart = nil
	case p.found.deployment == nil:
		p.change("Install the updater %s as Helm release %s, on channel %s", w.Chart.Version, w.Name.Name, p.channelName())
	default:
		p.change("Upgrade Helm release %s, with the updater %s and these settings", w.Name.Name, w.Chart.Version)
	}
	return nil
}

// useRunningUpdater keeps the release's own, which is older, from undoing what a newer one has done on the nodes.
func (p *Plan) useRunningUpdater() {
	p.image = p.found.deployment.Spec.Template.Spec.Containers[0].Image
}

// checkChart finds a mistyped value before a node is touched.
func (p *Plan) checkChart(ctx context.Context) error {
	archive, err := p.source.Chart(ctx, p.chart.Chart)
	if err != nil {
		return err
	}
	chart, err := helmchart.Unpack(archive)
	if err != nil {
		return err
	}
	server, err := p.serverVersion(ctx)
	if err != nil {
		return err
	}
	_, err = helmchart.Render(chart, helmchart.RenderOptions{Name: p.chart.Name.Name, Namespace: v1.Namespace, KubeVersion: server, Values: p.values()})
	return err
}

func (p *Plan) applyChart(ctx context.Context) error {
	if p.chart == nil {
		return nil
	}
	p.say("Installing the updater %s", p.chart.Chart.Version)
	result, err := p.helm.Ensure(ctx, *p.chart)
	if err != nil {
		return fmt.Errorf("install Helm release %s: %w", p.chart.Name, err)
	}
	if result.Left != "" {
		p.say("The updater %s, and stays as it is", result.Left)
	}
	return nil
}
