package bundle

import (
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Host is what a release does to each node that is updated in place, while the node is drained.
type Host struct {
	// Release is the version of the release. Its script and its reboot happen once on each node.
	Release    string          `json:"release"`
	Components []HostComponent `json:"components,omitempty"`
	// Script holds one file, which runs as root.
	Script *Artifact `json:"script,omitempty"`
	Reboot bool      `json:"reboot,omitempty"`
}

// HostComponent is a program of the host, such as containerd, with those that come with it.
type HostComponent struct {
	// Name is that of the main program.
	Name    string `json:"name"`
	Version string `json:"version"`
	// Programs maps a platform, such as "linux/amd64", to its files.
	Programs map[string]Artifact `json:"programs"`
}

// String sums the host's changes up, as in "runc 1.3.0, a script, a reboot".
func (h *Host) String() string {
	var parts []string
	for _, c := range h.Components {
		parts = append(parts, c.Name+" "+c.Version)
	}
	if h.Script != nil {
		parts = append(parts, "a script")
	}
	if h.Reboot {
		parts = append(parts, "a reboot")
	}
	return strings.Join(parts, ", ")
}

func (h *Host) artifacts() (artifacts []Artifact) {
	if h == nil {
		return nil
	}
	for _, c := range h.Components {
		artifacts = slices.AppendSeq(artifacts, maps.Values(c.Programs))
	}
	if h.Script != nil {
		artifacts = append(artifacts, *h.Script)
	}
	return artifacts
}

// hostFileName keeps a name from leaving its folder.
var hostFileName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+-]{0,63}$`)

// HostFiles writes the files of a host component or script into dir, as Programs does.
func (r *Repository) HostFiles(ctx context.Context, a Artifact, dir string) error {
	links, err := r.links(ctx, a.Path, a.Digest)
	if err != nil {
		return fmt.Errorf("fetch %s: %w", a.name(), err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, layer := range links.Layers {
		name, _ := strings.CutSuffix(layer.Annotations[ocispec.AnnotationTitle], programTitle(""))
		if !hostFileName.MatchString(name) {
			return fmt.Errorf("%s holds %.80q, which is no name for a program", a.name(), name)
		}
		if err := r.program(ctx, a.Path, links.Layers, dir, name); err != nil {
			return fmt.Errorf("fetch %s from %s: %w", name, a.name(), err)
		}
	}
	return nil
}
