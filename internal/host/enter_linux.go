package host

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// Enter makes the host's root this process's root. It needs a privileged pod in the host's PID namespace.
func Enter() error {
	if err := syscall.Chroot("/proc/1/root"); err != nil {
		return fmt.Errorf("enter the host's file system: %w", err)
	}
	return errors.Join(
		os.Chdir("/"),
		os.Setenv("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"),
		// Otherwise systemctl may take the chroot for an image that is being built, and do nothing.
		os.Setenv("SYSTEMD_IGNORE_CHROOT", "1"),
	)
}
