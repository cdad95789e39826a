// Package buildinfo tells which version of the product is running.
package buildinfo

import (
	"runtime/debug"
	"strings"
)

// Version is set by the linker:
//
//	-ldflags "-X github.com/shturval-updater/shturval-updater/internal/base/buildinfo.Version=1.2.3"
//
// Otherwise it is the module's version, without the leading "v", or "devel" if Go recorded none.
var Version string

func init() {
	if Version != "" {
		return
	}
	Version = "devel"
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		Version = info.Main.Version[1:]
	}
}
