package update

import (
	"fmt"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/record"
	"github.com/shturval-updater/shturval-updater/internal/report"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

type action int

const (
	standStill action = iota
	planRoute
	runHop
)

// request is what spec.version means for a cluster.
type request struct {
	action action
	// target is the version to head for, unless the action is standStill.
	target string
	// state explains standStill.
	state state
}

// classify decides from the record alone, so a downgrade is refused whatever became of the object or the registry.
func classify(version string, rec *record.Record) request {
	hop, unfinished := rec.Hop()
	idle := request{state: state{v1.PhaseIdle, report.Ready(v1.ReasonUpToDate, fmt.Sprintf("Version %s is installed", rec.Current))}}
	if version == "" && !unfinished {
		return idle
	}
	if version == "" {
		return request{state: blocked(v1.ReasonUpdateUnfinished, fmt.Sprintf(
			"The update from %s to %s has stopped halfway, as spec.version is empty; set it to %[2]s or later", rec.Current, hop.Version))}
	}
	want, err := versionmap.ParseVersion(version)
	if err != nil {
		return request{state: blocked(v1.ReasonTargetUnknown, fmt.Sprintf("spec.version: %v", err))}
	}
	floor, err := versionmap.ParseVersion(rec.Floor())
	switch target := want.String(); {
	case err != nil:
		return request{state: blocked(v1.ReasonInstalledVersionUnknown, fmt.Sprintf("The version record is damaged: %v", err))}
	case want.LessThan(floor):
		return request{state: blocked(v1.ReasonDowngradeRefused, fmt.Sprintf(
			"Downgrade refused: %s is below %s, which this cluster has installed or begun to install; set spec.version to %[2]s or later", target, floor))}
	case target == rec.Current:
		return idle
	case unfinished && !rec.Stopped && target == rec.Target():
		return request{action: runHop, target: target}
	default:
		return request{action: planRoute, target: target}
	}
}
