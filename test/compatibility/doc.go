// Package compatibility tests that today's code opens what earlier releases have written. The files
// in testdata were made once, and must never change; see docs/support.md.
package compatibility
