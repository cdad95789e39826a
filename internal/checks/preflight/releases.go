package preflight

import (
	"cmp"
	"context"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// readable returns the stops whose release is known.
func (s *snapshot) readable() []Stop {
	return slices.DeleteFunc(slices.Clone(s.Stops), func(stop Stop) bool { return stop.Release == nil })
}

func (s *snapshot) checkReleases(context.Context) (found report.Findings) {
	updater := s.Updater.Version
	if updater == "" {
		found.Unknown(v1.CheckUpdaterVersion, "Deployment "+v1.Namespace+"/"+v1.Name, "it cannot be read from here")
	}
	for _, stop := range s.Stops {
		if stop.Release == nil {
			for _, check := range ofReleases {
				found.Unknown(check, "Release "+stop.Version, "it cannot be read")
			}
			continue
		}
		if own := stop.Release.Updater; own != nil && own.Chart != nil && versionmap.Older(updater, own.Chart.Version) {
			updater = own.Chart.Version
		}
		addError(&found, v1.CheckUpdaterVersion, "Release "+stop.Version, helm.CheckUpdater(updater, stop.Release))
	}
	return found
}

// forecast finds what each hop does to the Helm releases.
func (s *snapshot) forecast(ctx context.Context) (found report.Findings) {
	var hops []helm.Hop
	var names []string
	stops, former := s.readable(), s.former
	for _, stop := range stops {
		work := helm.Work{Release: stop.Release, Former: former, Spec: s.Update.Spec, Mirror: s.Mirror}
		former = stop.Release
		own, err := work.Updater(cmp.Or(s.Updater.HelmRelease, v1.Name), stop.Digest, s.Channel.PullSecret)
		addError(&found, v1.CheckArtifacts, "Release "+stop.Version, err)
		hop := helm.Hop{Before: slices.Concat(own, work.Removals(), work.BeforeKubernetes()), After: work.AfterKubernetes()}
		if leg, changes := s.legs[stop.Version]; changes {
			hop.Kubernetes = leg.Kubernetes.Version
		}
		for _, step := range slices.Concat(hop.Before[len(own):], hop.After) {
			names = append(names, step.Service)
		}
		hops = append(hops, hop)
	}
	lists, charts := s.Helm.Forecast(ctx, hops)
	s.changes = map[string][]helm.Change{}
	for i, list := range lists {
		s.changes[stops[i].Version] = list
	}
	return slices.Concat(found, helm.CheckServiceNames(s.Update.Spec.Services, names), charts)
}
