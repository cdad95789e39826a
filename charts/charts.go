// Package charts holds the updater's Helm chart, so that stm can put it into a release. It is not part of the Go API.
package charts

import "embed"

// Files holds the folder shturval-update. Without "all:", the templates that start with "_" would be left out.
//
//go:embed all:shturval-update
var Files embed.FS
