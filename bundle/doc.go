// Package bundle defines the release format. It builds signed bundles, reads and verifies them,
// loads them into OCI registries, and reads releases back from a registry.
package bundle
