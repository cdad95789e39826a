// Package scale measures an update of thousands of simulated nodes on the sandbox's real control plane. See docs/figures.md.
package scale
