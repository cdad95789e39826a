//go:build !linux

package host

import "errors"

// enter works only on Linux.
func enter() error { return errors.New("nodes must run Linux") }
