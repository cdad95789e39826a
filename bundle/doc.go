// Package bundle defines the release format. It reads and verifies bundles,
// loads them into OCI registries, and reads releases back from a registry.
package bundle
