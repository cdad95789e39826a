package preflight

import (
	"fmt"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Revision is that of the version map, or 0 if none was read.
func (r Route) Revision() int64 {
	if r.versions == nil {
		return 0
	}
	return r.versions.Revision
}

// checkWithdrawal covers the one withdrawn release that a route may have: that of the unfinished hop.
func (s *snapshot) checkWithdrawal() (found report.Findings) {
	if begun := s.Stops[0].Version; s.versions != nil && begun == s.From.Floor {
		if cause, remedy := withdrawal(s.versions, s.From.Installed, begun, s.Target); cause != "" {
			found.Add(v1.CheckWithdrawal, v1.ReasonReleaseWithdrawn, "Release "+begun, cause, remedy)
		}
	}
	return found
}

// withdrawal says why a hop that has begun must not go on, or returns "".
func withdrawal(versions *versionmap.Map, installed, begun, target string) (cause, remedy string) {
	entry, _ := versions.Find(begun)
	if entry.Withdrawn == "" {
		return "", ""
	}
	remedy = "no later release takes over from it yet, so ask the publisher for one"
	if successor := successor(versions, installed, begun); successor != "" {
		remedy = fmt.Sprintf("load the bundle of %s, which takes over from it, and run: stm update start %[1]s", successor)
	}
	return fmt.Sprintf("it is half installed, and has been withdrawn (%s)", entry.Withdrawn),
		fmt.Sprintf("%s. To finish it all the same: stm update start %s --waive %s", remedy, target, v1.CheckWithdrawal)
}

// successor is the nearest release whose route does not go through the begun one.
func successor(versions *versionmap.Map, installed, begun string) (nearest string) {
	routes, err := versions.Routes(versionmap.Query{From: installed, Floor: begun})
	if err != nil {
		return ""
	}
	for _, release := range versions.Releases {
		hops, err := routes.To(release.Version)
		avoids := err == nil && len(hops) > 0 && !slices.ContainsFunc(hops, func(hop versionmap.Release) bool { return hop.Version == begun })
		if avoids && (nearest == "" || versionmap.Older(release.Version, nearest)) {
			nearest = release.Version
		}
	}
	return nearest
}
