// Package telemetry sets up the updater's log, writes the transitions of an update and of each node to it,
// and shows the statuses to Prometheus. It keeps no numbers of its own, so a restart loses none.
package telemetry
