package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// platform is the installed release, from the copy that the channel keeps in the cluster. So no check needs the mirror.
type platform struct {
	// Release is the entry of the version map. It has only the version where noEntry says why.
	versionmap.Release
	// hop is the version of the unfinished hop, if there is one.
	hop      string
	services []service
	// noEntry, and noServices, say why that is not known. The updater's own service is known all the same.
	noEntry, noServices string
}

// service is a Helm release of the platform.
type service struct {
	helm.Name
	helm.State
	// wanted is the chart's version in the installed release, if that names one.
	wanted            string
	optional, updater bool
}

func (s service) object() string { return "Helm release " + s.String() }

func observePlatform(ctx context.Context, in Input) (p platform) {
	if in.Update == nil {
		why := fmt.Sprint(in.UpdateErr)
		return platform{noEntry: why, noServices: why}
	}
	status := in.Update.Status
	if p.Version = status.CurrentVersion; versionmap.Older(p.Version, status.Floor) {
		p.hop = status.Floor
	}
	release := p.recall(ctx, in)
	p.services = servicesOf(release, in.Update.Spec, updaterRelease(ctx, in))
	var names []helm.Name
	for _, s := range p.services {
		names = append(names, s.Name)
	}
	for i, state := range (helm.Client{Config: in.Config}).Inspect(ctx, names) {
		p.services[i].State = state
	}
	return p
}

// recall returns an empty release where the installed one is not kept.
func (p *platform) recall(ctx context.Context, in Input) *bundle.Release {
	stored, err := source.ReadStored(ctx, in.Client)
	switch {
	case p.Version == "":
		p.noEntry = "the updater has not reported its version"
	case absent(err):
		p.noEntry = "no poll of the channel has succeeded yet"
	case err != nil:
		p.noEntry = "the channel's copy of it cannot be read from here: " + err.Error()
	}
	if p.noServices = p.noEntry; p.noEntry != "" {
		return &bundle.Release{}
	}
	if entry, listed := stored.Map.Find(p.Version); listed {
		p.Release = entry
	} else {
		p.noEntry = "the version map does not list " + p.Version
	}
	if stop, kept := stored.Release(p.Version); kept {
		return stop.Release
	}
	p.noServices = fmt.Sprintf("its services are not known, as the channel has not found %s in the mirror; load its bundle and run: stm update refresh", p.Version)
	return &bundle.Release{}
}

// updaterRelease falls back on the usual name. The Services check reports a Deployment that cannot be read.
func updaterRelease(ctx context.Context, in Input) string {
	apps, err := appsclient.NewForConfig(in.Config)
	if err != nil {
		return v1.Name
	}
	deployment, err := apps.Deployments(v1.Namespace).Get(ctx, v1.Name, metav1.GetOptions{})
	if err != nil {
		return v1.Name
	}
	return cmp.Or(preflight.UpdaterOf(deployment).HelmRelease, v1.Name)
}

func servicesOf(release *bundle.Release, spec v1.ShturvalUpdateSpec, updaterRelease string) []service {
	list := []service{{Name: helm.Name{Namespace: v1.Namespace, Name: updaterRelease}, optional: true, updater: true}}
	if release.Updater != nil && release.Updater.Chart != nil {
		list[0].wanted = release.Updater.Chart.Version
	}
	work := helm.Work{Release: release, Spec: spec}
	for _, step := range slices.Concat(work.BeforeKubernetes(), work.AfterKubernetes()) {
		if !step.Excluded {
			list = append(list, service{Name: step.Name, wanted: step.Chart.Version, optional: step.Optional})
		}
	}
	return list
}

// duringHop turns problems into notes while a hop is unfinished.
func (p platform) duringHop(found report.Findings) report.Findings {
	if p.hop == "" {
		return found
	}
	return excuse(found, "the update to "+p.hop+" is unfinished")
}

// unknown says why the installed release is not known, once for each cause.
func unknown(check v1.CheckName, causes ...string) (found report.Findings) {
	for _, why := range slices.Compact(causes) {
		if why != "" {
			found.Unknown(check, "The installed release", why)
		}
	}
	return found
}
