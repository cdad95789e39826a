package binaries

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"
)

const kubernetesModule = "k8s.io/kubernetes"

// compileKubernetes builds the binaries of s into dir, as tools of Kubernetes' own Go module.
func compileKubernetes(ctx context.Context, s source, dir string) error {
	module := filepath.Join(dir, "module")
	if err := os.Mkdir(module, 0o750); err != nil {
		return err
	}
	if err := writeKubernetesModule(ctx, module, s.version); err != nil {
		return err
	}
	args := []string{"build", "-mod=mod", "-buildvcs=false", "-trimpath", "-gcflags=all=-dwarf=false", "-ldflags=" + versionStamp(s.version), "-o", dir + "/"}
	for _, d := range s.downloads {
		args = append(args, kubernetesModule+"/cmd/"+d.binary)
	}
	if _, err := runGo(ctx, module, args...); err != nil {
		return err
	}
	return os.RemoveAll(module)
}

// writeKubernetesModule writes a go.mod that takes each of Kubernetes' staging modules from its published copy.
func writeKubernetesModule(ctx context.Context, dir, version string) error {
	out, err := runGo(ctx, dir, "mod", "download", "-json", kubernetesModule+"@v"+version)
	if err != nil {
		return err
	}
	var downloaded struct{ GoMod string }
	if err := json.Unmarshal(out, &downloaded); err != nil {
		return err
	}
	data, err := os.ReadFile(downloaded.GoMod)
	if err != nil {
		return err
	}
	theirs, err := modfile.Parse(downloaded.GoMod, data, nil)
	if err != nil {
		return err
	}
	ours := fmt.Appendf(nil, "module programs\ngo %s\nrequire %s v%s\n", theirs.Go.Version, kubernetesModule, version)
	for _, staging := range theirs.Replace {
		ours = fmt.Appendf(ours, "replace %s => %[1]s v0%s\n", staging.Old.Path, strings.TrimPrefix(version, "1"))
	}
	return os.WriteFile(filepath.Join(dir, "go.mod"), ours, 0o600)
}

func versionStamp(version string) string {
	numbers := strings.Split(version, ".")
	flags := []string{"-s", "-w"}
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		for _, setting := range []string{"gitVersion=v" + version, "gitMajor=" + numbers[0], "gitMinor=" + numbers[1], "gitTreeState=clean"} {
			flags = append(flags, "-X", pkg+"."+setting)
		}
	}
	return strings.Join(flags, " ")
}

func runGo(ctx context.Context, dir string, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "go", args...)
	// With fewer collections the compiler is about a fifth faster.
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOGC=300"), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s%s", args[0], err, out, &stderr)
	}
	return out, nil
}
