package binaries

import (
	"context"
	"path/filepath"
)

// Zot compiles the registry that tools/zot pins, without its extensions. It needs a newer Go, which the go command fetches as a module.
func Zot(ctx context.Context) (string, error) {
	return buildIn(ctx, filepath.Join(Root(), "tools", "zot"), "zotregistry.dev/zot/v2/cmd/zot", "zot", "GOTOOLCHAIN=go1.27.3", "GOFLAGS=-gcflags=all=-dwarf=false")
}
