//go:build !linux

package etcdsnapshot

import (
	"errors"
	"os"
)

func freeSpace(string) (uint64, error) { return 0, errors.New("nodes must run Linux") }

func flush(f *os.File) error { return f.Sync() }
