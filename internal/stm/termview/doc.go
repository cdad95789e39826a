// Package termview writes a plan, the status of an update and a drain for a terminal or a log.
package termview
