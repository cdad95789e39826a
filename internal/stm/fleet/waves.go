package fleet

import (
	"fmt"
	"slices"

	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Wave is a group of clusters that starts once the groups before it are done.
type Wave string

// The waves.
const (
	Management Wave = "management"
	Canary     Wave = "canary"
	Rest       Wave = "rest"
)

var waveOrder = []Wave{Management, Canary, Rest}

// Standing is a cluster's place in a rollout.
type Standing struct {
	Member
	Wave  Wave  `json:"wave"`
	State State `json:"state"`
	// Version is the installed one, as it was last seen.
	Version string `json:"version,omitempty"`
	Message string `json:"message,omitempty"`
	// Remedy says what a person has to do.
	Remedy string `json:"remedy,omitempty"`

	// shown holds the terms of its plan, if it has one.
	shown admin.Terms
}

// Arrange puts the clusters into waves, and each wave into the order in which its contexts were named.
// The default canary is the same in every run: the first cluster that is not a management cluster, nor past the version.
func Arrange(members []Member, version string, management, canaries []string) ([]Standing, error) {
	var all []Standing
	for _, m := range members {
		s := Standing{Member: m, Wave: Rest}
		switch manages, leads := m.among(management) >= 0, m.among(canaries) >= 0; {
		case manages && leads:
			return nil, fmt.Errorf("%s is a management cluster, and so goes before the canary; choose another canary", m.Context)
		case manages:
			s.Wave = Management
		case leads:
			s.Wave = Canary
		}
		if s.State, s.Message = Unreachable, fmt.Sprint(m.Err); m.Err == nil {
			s.Version = m.Update.Status.CurrentVersion
			s.State, s.Message = judge(m.Update, version)
		}
		all = append(all, s)
	}
	if i := slices.IndexFunc(all, func(s Standing) bool { return s.Wave == Rest && !versionmap.Older(version, s.Version) }); i >= 0 && len(canaries) == 0 {
		all[i].Wave = Canary
	}
	named := slices.Concat(management, canaries)
	slices.SortStableFunc(all, func(a, b Standing) int {
		if a.Wave != b.Wave {
			return slices.Index(waveOrder, a.Wave) - slices.Index(waveOrder, b.Wave)
		}
		return a.among(named) - b.among(named)
	})
	return all, nil
}

// among returns the place of the cluster in a list of contexts, or -1.
func (m Member) among(contexts []string) int {
	return slices.IndexFunc(contexts, func(name string) bool { return slices.Contains(m.Names(), name) })
}

// next picks the clusters to start now, of those that Arrange has ordered. It reads no client and no clock.
func next(all []Standing, concurrency int) (start []int) {
	var failedBefore []int
	running, retrying, wave := 0, false, Wave("")
	for i, s := range all {
		switch {
		case s.State.Stops():
			return nil
		case s.State == FailedBefore:
			failedBefore = append(failedBefore, i)
		case s.State == Retrying:
			retrying = true
		case s.State == Updating:
			running++
		}
		if wave == "" && s.State != Done {
			wave = s.Wave
		}
	}
	// These have begun already, so they need no turn. Until they are done, the release is in doubt.
	if len(failedBefore) > 0 || retrying {
		return failedBefore
	}
	if wave != Rest {
		concurrency = 1
	}
	for i, s := range all {
		if s.Wave == wave && s.State == NotStarted && running+len(start) < concurrency {
			start = append(start, i)
		}
	}
	return start
}
