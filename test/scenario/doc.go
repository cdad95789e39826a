// Package scenario tests the whole product in the sandbox, through the commands that a user types.
// The updater runs from its chart and its image. Only the nodes are simulated.
package scenario
