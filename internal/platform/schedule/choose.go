package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Cluster is where a cluster stands, and what it is offered.
type Cluster struct {
	Current, Floor string
	// Offers are the channel's, newest first.
	Offers []v1.AvailableVersion
	// Cancelled holds the versions whose update a person has ended.
	Cancelled []string
}

// NewCluster takes the channel's offers only if they start from the installed version.
func NewCluster(current, floor string, cancelled []string, channel v1.ShturvalUpdateChannelStatus) Cluster {
	c := Cluster{Current: current, Floor: floor, Cancelled: cancelled}
	if channel.InstalledVersion == current {
		c.Offers = channel.Available
	}
	return c
}

// Due returns the update that the schedules start now: the highest target of those that are open.
func (set Set) Due(c Cluster, now time.Time) (target v1.Target, found bool) {
	if _, frozen := set.Frozen(now); frozen {
		return v1.Target{}, false
	}
	for _, s := range set.schedules {
		if version, _ := s.pick(c, now); version != "" && s.Open(now) && (!found || versionmap.Older(target.Version, version)) {
			target, found = v1.Target{Version: version, Schedule: s.Name}, true
		}
	}
	return target, found
}

// pick returns the version that a schedule would install now, if any, and why it passes over the newest on offer.
func (s Schedule) pick(c Cluster, now time.Time) (version, passedOver string) {
	// Only a person stops a hop halfway, and no schedule may overrule that.
	if c.Floor != c.Current {
		return "", fmt.Sprintf("the update to %s has stopped halfway, and goes on only by hand", c.Floor)
	}
	var covered, others string
	for _, offer := range c.Offers {
		switch objection := s.objection(c, offer.Version, offer.Route, now); {
		case objection == "":
			return offer.Version, cmp.Or(covered, others)
		case s.Covers(c.Current, offer.Version):
			covered = cmp.Or(covered, objection)
		default:
			others = cmp.Or(others, objection)
		}
	}
	// What only waits for its age tells more than what is never taken.
	return "", cmp.Or(covered, others)
}

// Covers reports whether a version is of the kind that the schedule installs.
func (s Schedule) Covers(current, version string) bool {
	from, errFrom := versionmap.ParseVersion(current)
	to, errTo := versionmap.ParseVersion(version)
	return errFrom == nil && errTo == nil && to.Prerelease() == "" && to.Major() == from.Major() && (s.Spec.AllowMinor || to.Minor() == from.Minor())
}

// objection says why the schedule would not take a route to a version now, or returns "".
func (s Schedule) objection(c Cluster, version string, route []string, now time.Time) string {
	for _, stop := range slices.Backward(route) {
		objection := s.objectionTo(c, stop, now)
		if objection != "" && stop != version {
			return fmt.Sprintf("the way to %s goes through %s, which %s", version, stop, objection)
		} else if objection != "" {
			return version + " " + objection
		}
	}
	// Otherwise a cancel would only start the next lower version.
	for _, cancelled := range c.Cancelled {
		if s.Covers(c.Current, cancelled) && versionmap.Older(version, cancelled) {
			return fmt.Sprintf("%s is below %s, which was cancelled", version, cancelled)
		}
	}
	return ""
}

func (s Schedule) objectionTo(c Cluster, version string, now time.Time) string {
	switch {
	case slices.Contains(c.Cancelled, version):
		return "was cancelled, and starts again only by hand"
	case !s.Covers(c.Current, version):
		return kindOf(c.Current, version)
	case s.Spec.MinReleaseAge == nil || s.Spec.MinReleaseAge.Duration == 0:
		return ""
	}
	i := slices.IndexFunc(c.Offers, func(o v1.AvailableVersion) bool { return o.Version == version })
	if i < 0 || c.Offers[i].FirstOffered == nil {
		return "is of unknown age"
	}
	if ripe := c.Offers[i].FirstOffered.Add(s.Spec.MinReleaseAge.Duration); now.Before(ripe) {
		return "is too new until " + Format(ripe.In(s.zone()))
	}
	return ""
}

func kindOf(current, version string) string {
	from, _ := semver.NewVersion(current)
	switch to, err := semver.NewVersion(version); {
	case err != nil || from == nil || to.Prerelease() != "":
		return "is a prerelease"
	case to.Major() != from.Major():
		return "is a new major version"
	}
	return "is a new minor version, and needs allowMinor"
}

// Hold says why an update under a schedule must wait now. It is zero if that may go on.
// One that is not running, as it is paused or between two hops, also waits for the end of a freeze.
func (set Set) Hold(name string, running bool, now time.Time) report.Outcome {
	s, found := set.Find(name)
	freeze, frozen := set.Frozen(now)
	switch {
	case !found:
		return report.Stalled(v1.ReasonInvalidSchedule, fmt.Sprintf("its schedule %s no longer exists", name))
	case s.Spec.OnWindowExceeded == v1.WindowContinue, s.Open(now) && (running || !frozen):
		return report.Outcome{}
	case s.Err != nil:
		return report.Stalled(v1.ReasonInvalidSchedule, fmt.Sprintf("its schedule %s has no windows: %v", name, s.Err))
	}
	next := "it goes on at " + Format(set.NextChance(s, now))
	if s.Open(now) {
		return report.Working(v1.ReasonFrozen, fmt.Sprintf("%s; %s", freeze, next))
	}
	return report.Working(v1.ReasonWindowClosed, fmt.Sprintf("the window of schedule %s has closed; %s", name, next))
}
