package etcdsnapshot

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func freeSpace(dir string) (uint64, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return 0, fmt.Errorf("measure the free space in %s: %w", dir, err)
	}
	return disk.Bavail * uint64(disk.Frsize), nil
}

// flush writes a file out and drops it from the page cache, so that the next read is of what the disk holds.
func flush(f *os.File) error {
	if err := f.Sync(); err != nil {
		return err
	}
	_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) // Only advice, which a file system may refuse.
	return nil
}
