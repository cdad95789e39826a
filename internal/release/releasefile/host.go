package releasefile

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const maxComponents = 16

// Host is what the release does to each host besides Kubernetes.
type Host struct {
	Components []Component `yaml:"components"`
	Script     string      `yaml:"script"`
	Reboot     bool        `yaml:"reboot"`
}

// Component is a binary of the host, such as containerd, with those that come with it.
type Component struct {
	Name    string  `yaml:"name"`
	Version Version `yaml:"version"`
	// Programs maps a platform to the binary itself, or to a folder or a .tar.gz that holds it.
	Programs map[string]string `yaml:"programs"`
}

var componentName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,31}$`)

func (f *File) checkHost() error {
	h := f.Host
	switch {
	case h == nil:
		return nil
	case f.Kubernetes == nil:
		return errors.New("host needs kubernetes, as hosts are changed in that stage; give the version that clusters are on")
	case len(h.Components) == 0 && h.Script == "" && !h.Reboot:
		return errors.New("host needs components, a script or reboot: true; or leave it out")
	}
	if err := atMost("host.components", len(h.Components), maxComponents); err != nil {
		return err
	}
	for i, c := range h.Components {
		if slices.ContainsFunc(h.Components[:i], func(other Component) bool { return other.Name == c.Name }) {
			return fmt.Errorf("host.components lists %s twice", c.Name)
		}
		if err := c.check(); err != nil {
			return fmt.Errorf("host component %.70q: %w", c.Name, err)
		}
	}
	return nil
}

func (c Component) check() error {
	switch {
	case !componentName.MatchString(c.Name):
		return errors.New("name must be that of its binary, such as containerd: up to 32 lower-case letters, digits and dashes")
	case c.Name == "release":
		return errors.New("that name is kept for the release itself")
	case c.Version == "":
		return errors.New("version is missing")
	case len(c.Programs) == 0:
		return errors.New("programs is missing; write {linux/amd64: PATH}, with the binary, a folder or a .tar.gz")
	}
	for _, platform := range slices.Sorted(maps.Keys(c.Programs)) {
		if !ValidPlatform(platform) || c.Programs[platform] == "" {
			return fmt.Errorf("programs has %.70q; write a platform and a path, such as linux/amd64: ./%s", platform, c.Name)
		}
		if strings.Contains(c.Programs[platform], "://") {
			return fmt.Errorf("programs has a URL for %s; download the file, check it, and give its path", platform)
		}
	}
	return atMost("programs", len(c.Programs), maxPlatforms)
}
