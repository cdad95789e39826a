package telemetry

import "github.com/prometheus/client_golang/prometheus"

// gauges holds those below, by name. No label may name a node, a machine or a pod.
var gauges = map[string]*prometheus.Desc{}

var (
	versionInfo = gauge("version_info", "The installed platform version, the floor, the target, and the version of the updater.", "current", "floor", "target", "updater")
	phase       = gauge("phase", "1 for the phase of the update, 0 for the others.", "phase")
	condition   = gauge("condition", "1 for the condition that is true of an object: Ready, Reconciling or Stalled.", "kind", "name", "condition", "reason")

	hopDuration   = gauge("hop_duration_seconds", "How long the running hop has taken, or the latest one took.")
	stageState    = gauge("stage_state", "1 for the state of each stage of that hop.", "stage", "state")
	stageDuration = gauge("stage_duration_seconds", "How long each stage that has begun has taken, or took.", "stage")
	nodes         = gauge("nodes", "The nodes that are on that hop's Kubernetes version, and those that are not yet.", "state")
	lateNodes     = gauge("late_nodes", "The nodes that are behind the installed release between updates.")

	channelAge       = gauge("channel_age_seconds", "The time since the latest poll of the channel, whatever its result.")
	channelOverdue   = gauge("channel_overdue", "1 if a poll is more than ten minutes late.")
	channelAvailable = gauge("channel_available_versions", "The versions that can be installed.")
	channelRevision  = gauge("channel_map_revision", "The highest revision of the version map that the cluster has accepted.")

	nodeOperations = gauge("node_operations", "The node operations, by their reason and step.", "reason", "step")
	blockedDrains  = gauge("blocked_drains", "The drains that have passed their timeout and still wait for a pod.")
	repairs        = gauge("repairs", "The latest 20 repairs, by state.", "state")
	heldRepairs    = gauge("held_repairs", "The first 20 nodes that are due for a repair and do not get it now, by reason.", "reason")
	failedChecks   = gauge("health_check_failed", "1 for each health check that has found a problem in its latest run.", "check")
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	name = "shturval_update_" + name
	gauges[name] = prometheus.NewDesc(name, help, labels, nil)
	return gauges[name]
}
