// Package removedsetting knows which feature gates and flags stop a component of each Kubernetes minor from starting.
// It needs nothing of a release but its version. Tests hold both tables against the real binaries.
package removedsetting

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/version"
)

// gatesText has a column for each minor. To add one, give the versions in its first line, and the new one, to: go run ./test/cmd/gates
//
//go:embed gates.txt
var gatesText string

// A cell of the table is absent, "open", or the value that the gate is locked to.
const absent = "-"

type table struct {
	minors []uint
	gates  map[string][]string
}

var known = sync.OnceValue(func() table {
	head, rows, _ := strings.Cut(gatesText, "\n")
	t := table{gates: map[string][]string{}}
	for _, text := range strings.Fields(head)[1:] {
		t.minors = append(t.minors, version.MustParseGeneric(text).Minor())
	}
	for row := range strings.Lines(rows) {
		cells := strings.Fields(row)
		t.gates[cells[0]] = cells[1:]
	}
	return t
})

// Knows is false for a minor version that the tables do not cover. Nothing is then said of its gates.
func Knows(minor uint) bool { return slices.Contains(known().minors, minor) }

// Verdict is what a component makes of a setting.
type Verdict int

const (
	// Accepted includes what is not known.
	Accepted Verdict = iota
	// Removed means that the component does not know the name.
	Removed
	// Locked means that the gate can only have the other value.
	Locked
)

// Gate judges a feature gate's value. It does not tell the few that only one component has from the rest.
func Gate(minor uint, name string, value bool) Verdict {
	column, cells := slices.Index(known().minors, minor), known().gates[name]
	switch {
	case column < 0, name == "AllAlpha", name == "AllBeta":
		return Accepted
	// One that a later minor has may have been backported to a patch that is newer than the table.
	case cells == nil, !slices.ContainsFunc(cells[column:], func(cell string) bool { return cell != absent }):
		return Removed
	case cells[column] == strconv.FormatBool(!value):
		return Locked
	}
	return Accepted
}

// ParseGates reads the values of --feature-gates, of which the last wins. It passes over what is not "NAME=BOOL", and other components' gates.
func ParseGates(values []string) map[string]bool {
	gates := map[string]bool{}
	for pair := range strings.SplitSeq(strings.Join(values, ","), ",") {
		name, text, _ := strings.Cut(pair, "=")
		name = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(name), "kube:"), ":")
		if value, err := strconv.ParseBool(strings.TrimSpace(text)); err == nil && !strings.Contains(name, ":") {
			gates[name] = value
		}
	}
	return gates
}

// removedFlags has the minor version from which a component refuses each flag.
var removedFlags = []struct {
	component string
	minor     uint
	names     string
}{
	{"kubelet", 34, "cloud-config register-schedulable"},
	{"kubelet", 35, "pod-infra-container-image"},
	{"kubelet", 37, `application-metrics-count-limit boot-id-file container-hints containerd containerd-namespace enable-load-reader
		event-storage-age-limit event-storage-event-limit global-housekeeping-interval log-cadvisor-usage machine-id-file
		storage-driver-buffer-duration storage-driver-db storage-driver-host storage-driver-password storage-driver-secure
		storage-driver-table storage-driver-user`},
	{"kube-apiserver", 33, "cloud-config cloud-provider"},
	{"kube-controller-manager", 37, "concurrent-service-syncs"},
}

// Flag judges the name of a component's flag, without dashes.
func Flag(minor uint, component, name string) Verdict {
	for _, removed := range removedFlags {
		if removed.component == component && removed.minor <= minor && slices.Contains(strings.Fields(removed.names), strings.ReplaceAll(name, "_", "-")) {
			return Removed
		}
	}
	return Accepted
}
