package binaries

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

const clusterAPIModule = "sigs.k8s.io/cluster-api"

// Controller is a binary with the source that it was built from, which holds its manifests.
type Controller struct {
	Binary, Source string
}

// ClusterAPI compiles Cluster API's core controller at the version that tools/cluster-api pins.
func ClusterAPI(ctx context.Context) (Controller, error) {
	module := filepath.Join(Root(), "tools", "cluster-api")
	binary, err := buildIn(ctx, module, clusterAPIModule+"/core", "core")
	if err != nil {
		return Controller{}, err
	}
	source, err := exec.CommandContext(ctx, "go", "-C", module, "list", "-m", "-f", "{{.Dir}}", clusterAPIModule).Output()
	if err != nil {
		return Controller{}, fmt.Errorf("find the source of %s: %w", clusterAPIModule, err)
	}
	return Controller{Binary: binary, Source: strings.TrimSpace(string(source))}, nil
}
