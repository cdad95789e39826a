package updatechannel

import (
	"fmt"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

const maxListed = 64 // the bound in the CRD

// findings is what one poll found.
type findings struct {
	outcome     report.Outcome
	available   []v1.AvailableVersion
	unavailable []v1.UnavailableVersion
	revision    int64
	// retry asks for the next poll within minutes.
	retry bool
	// err is a failure that no person has to fix.
	err error
}

// failure offers nothing: what could not be checked now is not known to be installable.
func failure(err error) findings {
	outcome := report.AsOutcome(err)
	if outcome.Reason == v1.ReasonRegistryUnreachable {
		outcome = report.Working(outcome.Reason, outcome.Message)
	}
	if outcome.IsStalled() {
		err = nil
	}
	return findings{outcome: outcome, retry: true, err: err}
}

// severity ranks the causes for which a version is not on offer.
type severity int

const (
	harmless   severity = iota // withdrawn
	outOfReach                 // no route leads there
	notLoaded                  // in an air-gapped network, the usual state of a new release
	faulty                     // loaded, and it or its route cannot be used
)

func severityOf(offer channel.Offer, reason string) severity {
	switch {
	case reason == v1.ReasonReleaseWithdrawn:
		return harmless
	case reason == v1.ReasonNoRoute || reason == v1.ReasonDowngradeRefused:
		return outOfReach
	case !offer.Loaded:
		return notLoaded
	default:
		return faulty
	}
}

// decide never says "up to date" while the map has a newer release that is not withdrawn.
func decide(s snapshot) findings {
	if s.err != nil {
		return failure(s.err)
	}
	var (
		f        findings
		versions []string
		worst    v1.UnavailableVersion
		rank     severity
	)
	for _, offer := range s.offers {
		if offer.Err == nil {
			f.available, versions = append(f.available, available(offer)), append(versions, offer.Version)
			continue
		}
		problem := source.Problem(offer.Err)
		entry := v1.UnavailableVersion{Version: offer.Version, Reason: problem.Reason, Message: report.Clip(problem.Message)}
		f.unavailable = append(f.unavailable, entry)
		if own := severityOf(offer, problem.Reason); own > rank {
			worst, rank = entry, own
		}
	}
	f.available, f.unavailable = f.available[:min(len(f.available), maxListed)], f.unavailable[:min(len(f.unavailable), maxListed)]
	f.retry = rank == faulty || rank == notLoaded && len(versions) == 0
	trouble := fmt.Sprintf("%s cannot be installed: %s", worst.Version, worst.Message)
	switch {
	case len(versions) > 0 && rank == faulty:
		f.outcome = report.Ready(v1.ReasonUpdatesAvailable, fmt.Sprintf("Available: %s. %s", report.Names(versions), trouble))
	case len(versions) > 0:
		f.outcome = report.Ready(v1.ReasonUpdatesAvailable, "Available: "+report.Names(versions))
	case rank > harmless:
		f.outcome = report.Stalled(worst.Reason, trouble)
	default:
		f.outcome = report.Ready(v1.ReasonUpToDate, fmt.Sprintf("The channel has no release to install after %s", s.installed))
	}
	return f
}

func available(offer channel.Offer) v1.AvailableVersion {
	entry := v1.AvailableVersion{Version: offer.Version, Kubernetes: offer.Kubernetes}
	for _, stop := range offer.Route {
		entry.Route = append(entry.Route, stop.Release.Version)
	}
	return entry
}
