package samples

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
)

// Release is a release of a test's own. All but Version default to the sample platform's.
type Release struct {
	Version string
	// ReleaseYAML is a template like platform/2.14/release.yaml, and may be as short as its first four
	// lines. Beside it are versions.yaml, ./charts at Version, ./images and ./programs.
	ReleaseYAML string
	// VersionsYAML is the version map, and a template too. The sample maps have the revisions 1 to 5.
	VersionsYAML string
	// Files are written last, by their path from the release file.
	Files map[string]string
	// PrivateKey is the path of a key from GenerateKey.
	PrivateKey string
}

// KubernetesOnly is a ReleaseYAML that has no chart.
const KubernetesOnly = `{apiVersion: update.shturval.dev/v1, kind: Release, version: '{{ .Version }}', versionMap: versions.yaml,
  kubernetes: {version: {{ .Kubernetes }}, programs: {"{{ .Platform }}": ./programs},
    images: [{{ range .KubernetesImages }}{ref: "{{ .Ref }}", from: "{{ .From }}"},{{ end }}]}}`

// releaseData is what the templates of a release can use.
type releaseData struct {
	Version, Kubernetes, Platform string
	KubernetesImages              []Image
	Walk                          Walk
}

// GenerateKey makes another key pair in dir, with the set's password, and returns the two paths.
func (s *Set) GenerateKey(ctx context.Context, dir string) (privateKey, publicKey string, err error) {
	return filepath.Join(dir, "cosign.key"), filepath.Join(dir, "cosign.pub"), s.run(ctx, dir, "key", "generate")
}

// BuildRelease builds a bundle below dir and returns its path.
func (s *Set) BuildRelease(ctx context.Context, dir string, r Release) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	source, file := filepath.Join(dir, r.Version), filepath.Join(dir, r.Version+".tar")
	if err := s.stage(ctx, source, r); err != nil {
		return "", fmt.Errorf("write the source of %s: %w", r.Version, err)
	}
	return file, s.run(ctx, source, "bundle", "build", "release.yaml", "--key", cmp.Or(r.PrivateKey, s.PrivateKey), "--file", file)
}

func (s *Set) stage(ctx context.Context, dir string, r Release) error {
	files, err := s.platformFiles(r.Version)
	if err != nil {
		return err
	}
	data := releaseData{Version: r.Version, Kubernetes: s.walk.At(r.Version), Platform: hostPlatform, Walk: s.walk}
	if data.KubernetesImages, err = s.kubernetesImages(ctx, data.Kubernetes); err != nil {
		return err
	}
	for name, own := range map[string]string{"release.yaml": r.ReleaseYAML, "versions.yaml": r.VersionsYAML, "notes.md": ""} {
		if files[name], err = render(name, cmp.Or(own, files[name]), data); err != nil {
			return err
		}
	}
	kubernetes, err := s.kubernetesBinaries(ctx, data.Kubernetes)
	if err != nil {
		return err
	}
	if err := errors.Join(writeFiles(dir, files), writeFiles(dir, r.Files), os.Symlink(kubernetes, filepath.Join(dir, "programs"))); err != nil {
		return err
	}
	images := filepath.Join(dir, "images")
	if r.ReleaseYAML == "" && !slices.Contains(known, r.Version) {
		return s.writeImages(images, []string{r.Version})
	}
	return os.Symlink(filepath.Join(s.dir, "images"), images)
}

func render(name, text string, data releaseData) (string, error) {
	parsed, err := template.New(name).Parse(text)
	if err != nil {
		return "", err
	}
	var out bytes.Buffer
	err = parsed.Execute(&out, data)
	return out.String(), err
}

func (s *Set) run(ctx context.Context, dir string, args ...string) error {
	cmd := exec.CommandContext(ctx, s.stm, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "COSIGN_PASSWORD="+s.Password)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("stm %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return nil
}
