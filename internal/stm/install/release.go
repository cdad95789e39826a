package install

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
)

func (p *Plan) channelName() string {
	if ch := p.found.channel; ch != nil {
		return cmp.Or(p.opts.Channel, ch.Spec.Channel)
	}
	return cmp.Or(p.opts.Channel, names.DefaultChannel)
}

func (p *Plan) readRelease(ctx context.Context) error {
	p.say("Verifying release %s in %s", p.Version, p.Mirror)
	keys, err := bundle.ParseKeys([]byte(strings.Join(p.trustedKeys(), "\n")))
	if err != nil {
		return err
	}
	release, digest, err := p.source.Release(ctx, p.Version, keys)
	if err != nil {
		return err
	}
	if err := p.source.Check(ctx, release); err != nil {
		return err
	}
	versions, _, err := p.source.Map(ctx, p.channelName(), keys)
	if err != nil {
		return err
	}
	entry, listed := versions.Find(p.Version)
	if !listed {
		return fmt.Errorf("channel %s does not list %s, so no update would be offered; name its channel with --channel", p.channelName(), p.Version)
	}
	p.release = release
	withUpdater := release
	// An unfinished update does not repeat its first stage, and so would end on the former updater.
	if hop, _, past := p.found.unfinished(); past && p.found.deployment == nil {
		next, nextDigest, err := p.source.Release(ctx, hop.Version, keys)
		if err != nil {
			return fmt.Errorf("the update to %s is unfinished, and goes on with that release's updater: %w", hop.Version, err)
		} else if next.Updater != nil {
			withUpdater, digest = next, nextDigest
		}
	}
	if err := p.findUpdater(withUpdater, digest.String()); err != nil {
		return err
	}
	if release.Kubernetes != nil {
		entry.Kubernetes = release.Kubernetes.Version
	}
	return p.checkKubernetes(ctx, entry.Kubernetes)
}

// findUpdater takes the chart as a self-update would, with the image by digest.
func (p *Plan) findUpdater(release *bundle.Release, digest string) error {
	name, installed := v1.Name, p.found.deployment
	if installed != nil {
		name = cmp.Or(installed.Annotations["meta.helm.sh/release-name"], name)
	}
	steps, err := helm.Work{Release: release, Mirror: p.source, Spec: v1.ShturvalUpdateSpec{HelmTimeout: helmTimeout}}.Updater(name, digest, "")
	switch {
	case err != nil:
		return err
	case len(steps) > 0:
		image, _ := helm.UpdaterImage(release)
		p.chart, p.image = &steps[0].Wanted, p.source.Reference(image.Artifact)
	case installed != nil:
		p.useRunningUpdater()
	default:
		return fmt.Errorf("release %s holds no updater; add \"updater: {chart: ./shturval-update}\" to its release file, and build it under a new version", p.Version)
	}
	return nil
}

// checkKubernetes keeps a wrong version out of the record, as every later route starts from it.
func (p *Plan) checkKubernetes(ctx context.Context, wanted string) error {
	if wanted == "" || p.found.record != nil {
		return nil
	}
	server, err := p.serverVersion(ctx)
	if err != nil {
		return err
	}
	have, err := version.ParseGeneric(server)
	if err != nil {
		return err
	}
	want, err := version.ParseGeneric(wanted)
	switch {
	case err != nil:
		return err
	case have.LessThan(want) || have.Major() != want.Major() || have.Minor() != want.Minor():
		return fmt.Errorf("release %s is for Kubernetes %s, and the cluster runs %s; give --version the release that the cluster is on now, or write one with: stm release init",
			p.Version, want, have)
	case have.GreaterThan(want):
		p.note("The cluster runs Kubernetes %s, and the release has %s. Until the first update, a node that joins may not find its images in the mirror", have, want)
	}
	return nil
}

func (p *Plan) serverVersion(ctx context.Context) (string, error) {
	server, err := discovery.NewDiscoveryClientForConfig(p.cluster.Config)
	if err != nil {
		return "", err
	}
	info, err := server.ServerVersionWithContext(ctx)
	if err != nil {
		return "", fmt.Errorf("read the cluster's version: %w", err)
	}
	return info.GitVersion, nil
}
