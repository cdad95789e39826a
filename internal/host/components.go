package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

// defaultBinDir takes a component that the host does not have yet.
const defaultBinDir = "/usr/local/bin"

var (
	threeNumbers = regexp.MustCompile(`\d+\.\d+\.\d+`)
	configFlag   = regexp.MustCompile(`argv\[\]=[^;]*? (?:--config|-c)[= ](\S+)`)
)

func componentVersion(ctx context.Context, binary string) (*version.Version, error) {
	answer, err := Ask(ctx, binary, "--version")
	if err != nil {
		return nil, err
	}
	return version.ParseGeneric(threeNumbers.FindString(answer))
}

// tryComponent shows, before any node is drained, that a component runs here and is what the release says.
func (h machine) tryComponent(ctx context.Context, c hosttask.Component) error {
	binary := filepath.Join(h.staged(c.Files), c.Name)
	has, err := componentVersion(ctx, binary)
	if err != nil {
		return fmt.Errorf("it does not tell its version on this host: %w", err)
	}
	if has.String() != threeNumbers.FindString(c.Version) {
		return fmt.Errorf("the release names version %s, and its binary says %s; ask the publisher for a corrected release", c.Version, has)
	}
	if c.Name != "containerd" {
		return nil
	}
	start, err := UnitProperty(ctx, "containerd.service", "ExecStart")
	if err != nil {
		return err
	}
	args := []string{"config", "dump"}
	if m := configFlag.FindStringSubmatch(start); m != nil {
		args = slices.Insert(args, 0, "--config", m[1])
	}
	if _, err := Ask(ctx, binary, args...); err != nil {
		return fmt.Errorf("it refuses this host's configuration: %w", err)
	}
	return nil
}

// installComponent replaces a component's binaries where the host has them, unless it has a newer version, and restarts its service.
func (h machine) installComponent(ctx context.Context, c hosttask.Component) error {
	service, err := unitBinary(ctx, c.Name)
	if err != nil {
		return err
	}
	main := cmp.Or(onPath(c.Name), filepath.Join(defaultBinDir, c.Name))
	if filepath.Base(service) == c.Name {
		main = service
	}
	target, err := version.ParseGeneric(c.Version)
	if err != nil {
		return err
	}
	if has, err := componentVersion(ctx, main); err == nil && has.GreaterThan(target) {
		if service == "" {
			return nil
		}
		// What runs may be older than what is on the disk.
		return h.run(ctx, "systemctl", "try-restart", c.Name+".service")
	}
	places, err := h.places(c, main)
	if err != nil {
		return err
	}
	if service == "" {
		return h.installAll(ctx, h.staged(c.Files), places)
	}
	return h.replaceService(ctx, c, places)
}

// places says where each of a component's binaries goes: where it is now, first of all beside the main one. That goes last.
func (h machine) places(c hosttask.Component, main string) (places []string, err error) {
	entries, err := os.ReadDir(h.staged(c.Files))
	for _, entry := range entries {
		place := filepath.Join(filepath.Dir(main), entry.Name())
		if _, err := os.Stat(place); err != nil {
			place = cmp.Or(onPath(entry.Name()), place)
		}
		if entry.Name() != c.Name {
			places = append(places, behindLink(place))
		}
	}
	return append(places, behindLink(main)), err
}

// behindLink follows a link to a binary of the same name, so that both paths get the new one. A link to another name may be one of many to one binary.
func behindLink(path string) string {
	if file, err := filepath.EvalSymlinks(path); err == nil && filepath.Base(file) == filepath.Base(path) {
		return file
	}
	return path
}

func onPath(name string) string {
	path, _ := exec.LookPath(name)
	return path
}

// installAll passes over a place for which from has no binary.
func (h machine) installAll(ctx context.Context, from string, places []string) error {
	for _, place := range places {
		source := filepath.Join(from, filepath.Base(place))
		if _, err := os.Stat(source); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := h.install(ctx, source, place); err != nil {
			return err
		}
	}
	return nil
}

// replaceService puts the former binaries back if the new ones do not start. Without its runtime, a node could not even report that.
func (h machine) replaceService(ctx context.Context, c hosttask.Component, places []string) error {
	former := h.staged(c.Files) + ".former"
	// A run that was cut off has saved them already, and may have replaced some since.
	if _, err := os.Stat(former); err != nil {
		if err := saveAll(former, places); err != nil {
			return err
		}
	}
	err := h.installAll(ctx, h.staged(c.Files), places)
	if err == nil {
		err = h.run(ctx, "systemctl", "restart", c.Name+".service")
	}
	if err == nil {
		return os.RemoveAll(former)
	}
	if undo := errors.Join(h.installAll(ctx, former, places), h.run(ctx, "systemctl", "reset-failed", c.Name+".service"), h.run(ctx, "systemctl", "restart", c.Name+".service")); undo != nil {
		return fmt.Errorf("%w; going back to the former binaries, in %s, has failed too: %w", err, former, undo)
	}
	return fmt.Errorf("%w; the former binaries run again", err)
}

func saveAll(dir string, files []string) error {
	partial := dir + ".partial"
	if err := os.MkdirAll(partial, 0o700); err != nil {
		return err
	}
	for _, file := range files {
		if err := copyFile(filepath.Join(partial, filepath.Base(file)), file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.Rename(partial, dir)
}
