package versionmap

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
)

var (
	channelName = regexp.MustCompile(`^[a-z0-9]+([._-][a-z0-9]+)*$`)
	// A channel "lts-2" would read as the tag of revision 2 of the channel "lts".
	revisionSuffix = regexp.MustCompile(`-[0-9]+$`)
	// semver takes "2.9-2.11" for a prerelease of 2.9, where its writer meant a range.
	rangeWithoutBlanks = regexp.MustCompile(`[0-9x*]-v?[0-9]+\.[0-9x*]`)
)

// fieldError remembers where a fault lies, so that Parse can add its line.
type fieldError struct {
	release int // index into Releases, or topLevel
	field   string
	err     error
}

const topLevel = -1

func (e *fieldError) Error() string {
	if e.release == topLevel {
		return fmt.Sprintf("%s: %v", e.field, e.err)
	}
	return fmt.Sprintf("releases[%d].%s: %v", e.release, e.field, e.err)
}

// normalize checks the map, drops each version's leading v and sorts the releases.
func (m *Map) normalize() *fieldError {
	if err := checkChannel(m.Channel); err != nil {
		return &fieldError{topLevel, "channel", err}
	}
	if m.Revision < 1 {
		return &fieldError{topLevel, "revision", errors.New("must be 1 or more, and rise with every change")}
	}
	if err := checkCount(len(m.Releases)); err != nil {
		return &fieldError{topLevel, "releases", err}
	}
	if err := normalizeReleases(m.Releases); err != nil {
		return err
	}
	slices.SortFunc(m.Releases, func(a, b Release) int {
		return semver.MustParse(a.Version).Compare(semver.MustParse(b.Version))
	})
	return nil
}

func checkChannel(name string) error {
	if len(name) > maxNameLength || !channelName.MatchString(name) {
		return fmt.Errorf("%.70q is not a channel name: use up to %d lower-case letters and digits, joined by '.', '_' or '-', such as stable", name, maxNameLength)
	}
	if revisionSuffix.MatchString(name) {
		return fmt.Errorf("%q ends like the revision in a tag <channel>-<revision>; drop the last '-'", name)
	}
	return nil
}

func normalizeReleases(releases []Release) *fieldError {
	withKubernetes := slices.ContainsFunc(releases, func(r Release) bool { return r.Kubernetes != "" })
	seen := map[string]bool{}
	for i := range releases {
		r := &releases[i]
		if field, err := r.normalize(withKubernetes); err != nil {
			return &fieldError{i, field, err}
		}
		if seen[r.Version] {
			return &fieldError{i, "version", fmt.Errorf("%s is listed twice; keep one entry", r.Version)}
		}
		seen[r.Version] = true
	}
	return nil
}

func (r *Release) normalize(withKubernetes bool) (field string, err error) {
	if err := normalizeVersion(&r.Version); err != nil {
		return "version", err
	}
	if withKubernetes {
		if r.Kubernetes == "" {
			return "kubernetes", errors.New("is missing; name it for every release or for none, so that no route can skip a minor version")
		}
		if err := normalizeVersion(&r.Kubernetes); err != nil {
			return "kubernetes", err
		}
	}
	if _, err := parseRange(r.From); err != nil {
		return "from", err
	}
	if _, err := time.Parse(time.DateOnly, r.SupportedUntil); err != nil && r.SupportedUntil != "" {
		return "supportedUntil", fmt.Errorf("%q is not a date: write year-month-day, such as 2027-06-30", r.SupportedUntil)
	}
	return "", nil
}

func normalizeVersion(s *string) error {
	if *s == "" {
		return errors.New("is missing; write one such as 2.15.0")
	}
	v, err := ParseVersion(*s)
	if err != nil {
		return err
	}
	*s = v.String()
	return nil
}

// parseRange reads a release's From. The empty range admits nothing.
func parseRange(s string) (semver.Constraints, error) {
	if s == "" {
		return semver.Constraints{}, nil
	}
	c, err := semver.NewConstraint(s)
	if err != nil || strings.Contains(s, "+") {
		return semver.Constraints{}, fmt.Errorf(`%.70q is not a range of versions: write one such as "2.14.0", "2.14.x" or ">=2.14.0 <2.15.0"`, s)
	}
	if rangeWithoutBlanks.MatchString(s) {
		return semver.Constraints{}, fmt.Errorf(`%q reads as a prerelease: a range needs blanks, as in "2.9 - 2.11"`, s)
	}
	return *c, nil
}

// listOfVersions matches two versions without an operator, which semver wants both to hold at once.
var listOfVersions = regexp.MustCompile(`(^|\|\|)\s*=?v?[0-9][^\s,|]*[\s,]+=?v?[0-9]`)

// checkFrom is for a map that is being written. The oldest release, and one that is withdrawn, may name versions that the map has dropped.
func (m *Map) checkFrom(written Release) error {
	if listOfVersions.MatchString(written.From) {
		return fmt.Errorf(`%.70q asks for several versions at once, and so matches none: join them with ||, as in "2.14.0 || 2.14.1"`, written.From)
	}
	own, _ := ParseVersion(written.Version)
	from, _ := parseRange(written.From)
	from.IncludePrerelease = true
	older := slices.IndexFunc(m.Releases, func(r Release) bool { return r.Version == own.String() })
	for _, r := range slices.Backward(m.Releases[:older]) {
		if written.From == "" || from.Check(semver.MustParse(r.Version)) {
			return nil
		}
	}
	if older == 0 || written.Withdrawn != "" {
		return nil
	}
	return fmt.Errorf("%.70q matches no release before %s, so no cluster could reach it; name one that the map lists, such as %s, or leave the field out", written.From, own, m.Releases[older-1].Version)
}
