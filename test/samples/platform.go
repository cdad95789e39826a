package samples

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"

	"github.com/Masterminds/semver/v3"

	"github.com/shturval-updater/shturval-updater/test/binaries"
)

//go:embed platform
var platform embed.FS

var chartVersions = regexp.MustCompile(`(?m)^(version|appVersion):.*$`)

// Walk is the versions of Kubernetes that the platform has been on, oldest first.
type Walk []string

// At returns the Kubernetes version of a version of the platform: the last for 2.15, the one before
// for 2.13 and 2.14, and one more back for each earlier minor, as far as the walk goes.
func (w Walk) At(version string) string {
	at := len(w) - 1
	for _, moved := range []string{"2.15.0", "2.13.0", "2.12.0"} {
		if at > 0 && !since(moved, version) {
			at--
		}
	}
	return w[at]
}

// KubernetesVersion returns the Kubernetes version that a version of the platform runs on in the sandbox.
func KubernetesVersion(version string) string {
	return Walk(binaries.Sandbox.Versions()).At(version)
}

func since(first, version string) bool {
	v, err := semver.NewVersion(version)
	return err == nil && v.GreaterThanEqual(semver.MustParse(first))
}

func updaterChart(checkout string) string {
	return filepath.Join(checkout, "charts", "shturval-update")
}

// platformFiles returns a version's source by path. Every chart takes that version as its own.
func (s *Set) platformFiles(version string) (map[string]string, error) {
	files := map[string]string{}
	if text, err := platform.ReadFile("platform/maps/" + version + ".yaml"); err == nil {
		files["versions.yaml"] = string(text)
	}
	err := errors.Join(
		readFiles(files, "", platform, "platform/2.14"),
		readFiles(files, "charts/shturval-update", os.DirFS(s.updaterChart), "."),
	)
	if since("2.15.0", version) {
		err = errors.Join(err, readFiles(files, "", platform, "platform/2.15"))
	}
	for name, text := range files {
		if path.Base(name) == "Chart.yaml" {
			files[name] = chartVersions.ReplaceAllString(text, "$1: "+version)
		}
	}
	return files, err
}

// readFiles adds the folder dir of source to files, below prefix.
func readFiles(files map[string]string, prefix string, source fs.FS, dir string) error {
	source, err := fs.Sub(source, dir)
	if err != nil {
		return err
	}
	return fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(source, name)
		files[path.Join(prefix, name)] = string(text)
		return err
	})
}

func writeFiles(dir string, files map[string]string) error {
	for name, text := range files {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o750); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}
