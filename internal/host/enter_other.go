//go:build !linux

package host

import "errors"

// Enter works only on Linux.
func Enter() error { return errors.New("nodes must run Linux") }
