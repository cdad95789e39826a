package versionmap

import (
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// maxNameLength keeps a version or a channel fit for a registry tag and a label value.
const maxNameLength = 63

// ParseVersion reads a version such as 2.15.0, v2.15.0 or 2.15.0-rc.1. It wants all three
// numbers, and refuses build metadata, which a registry tag cannot hold.
func ParseVersion(s string) (*semver.Version, error) {
	if len(s) > maxNameLength {
		return nil, fmt.Errorf("%.20q... is not a version: it is longer than %d characters", s, maxNameLength)
	}
	v, err := semver.StrictNewVersion(strings.TrimPrefix(s, "v"))
	if err != nil || strings.HasSuffix(s, "-") {
		return nil, fmt.Errorf("%q is not a version: write three numbers without leading zeros, such as 2.15.0 or 2.15.0-rc.1", s)
	}
	if strings.Contains(s, "+") {
		return nil, fmt.Errorf("%q is not a version: a registry tag cannot hold \"+\"; write it like 2.15.0 or 2.15.0-rc.1", s)
	}
	return v, nil
}

// Older reports whether a comes before b. It is false unless both are versions.
func Older(a, b string) bool {
	va, errA := ParseVersion(a)
	vb, errB := ParseVersion(b)
	return errA == nil && errB == nil && va.LessThan(vb)
}
