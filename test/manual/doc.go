// Package manual checks the README and docs/ against the source, and their links.
package manual
