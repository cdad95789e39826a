package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/base/atomicfile"
)

const dnfConfig = "/etc/dnf/dnf.conf"

// install puts a staged binary in its place on the host, for good.
func (h machine) install(ctx context.Context, staged, target string) error {
	if err := h.guard(ctx, target); err != nil {
		return err
	}
	if err := copyFile(target, staged); err != nil {
		return err
	}
	return h.relabel(ctx, target)
}

// relabel gives a binary the type that SELinux's policy names for its path. A new file has only its folder's,
// with which systemd would start it in the wrong domain.
func (h machine) relabel(ctx context.Context, binary string) error {
	if _, err := Ask(ctx, "selinuxenabled"); err != nil || onPath("restorecon") == "" {
		return nil //nolint:nilerr // The host has no SELinux, or has it turned off.
	}
	return h.run(ctx, "restorecon", binary)
}

// guard keeps the package that owns a file, if any does, from putting its own version back.
func (h machine) guard(ctx context.Context, file string) error {
	for _, name := range spellings(file) {
		if owned(ctx, "dpkg-query", "--search", name) != "" {
			return h.divert(ctx, name)
		}
	}
	if owner := owned(ctx, "rpm", "--query", "--file", "--queryformat=%{NAME} ", file); owner != "" {
		if err := excludePackages(dnfConfig, strings.Fields(owner)); err != nil {
			return fmt.Errorf("keep dnf from replacing %s: %w", file, err)
		}
	}
	return nil
}

// owned asks a package manager who owns a file. One that the host lacks owns nothing.
func owned(ctx context.Context, binary string, args ...string) string {
	answer, _ := Ask(ctx, binary, args...)
	return answer
}

// spellings adds the name on the other side of a merged /usr, as dpkg knows a file only by the one in its package.
func spellings(file string) []string {
	other, cut := strings.CutPrefix(file, "/usr/")
	if other = "/" + other; !cut {
		other = "/usr" + file
	}
	a, errA := os.Stat(filepath.Dir(file))
	b, errB := os.Stat(filepath.Dir(other))
	if errA != nil || errB != nil || !os.SameFile(a, b) {
		return []string{file}
	}
	return []string{file, other}
}

// divert has dpkg unpack a file under another name from now on. Unlike a hold, that also covers a reinstall and dpkg -i.
func (h machine) divert(ctx context.Context, file string) error {
	if diverter, err := Ask(ctx, "dpkg-divert", "--listpackage", file); err != nil || diverter == "LOCAL" {
		return err
	}
	// The package's own binary stays, for whoever lifts the diversion.
	if err := copyFile(file+".distrib", file); err != nil {
		return err
	}
	return h.run(ctx, "dpkg-divert", "--local", "--no-rename", "--divert", file+".distrib", "--add", file)
}

var (
	iniSection = regexp.MustCompile(`^\[(.*)\]`)
	// dnf takes either name, and adds up the two. Of two lines with the same name it takes the last.
	excludeLine = regexp.MustCompile(`^excludepkgs\s*=(.*)`)
)

// excludePackages adds names to excludepkgs under [main], which --disableexcludes=REPOSITORY does not lift. rpm has no diversions.
func excludePackages(config string, packages []string) error {
	data, err := os.ReadFile(config)
	if errors.Is(err, fs.ErrNotExist) && onPath("dnf") == "" {
		return nil
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text := withExcluded(string(data), packages)
	if text == string(data) {
		return nil
	}
	return atomicfile.WriteBytes(config, 0o644, []byte(text))
}

func withExcluded(config string, packages []string) string {
	lines := strings.Split(config, "\n")
	section, header, setting := "", -1, -1
	for i, line := range lines {
		if m := iniSection.FindStringSubmatch(line); m != nil {
			if section = m[1]; section == "main" {
				header = i
			}
		} else if section == "main" && excludeLine.MatchString(line) {
			setting = i
		}
	}
	if header < 0 {
		lines, header = slices.Insert(lines, 0, "[main]"), 0
	}
	if setting < 0 {
		lines, setting = slices.Insert(lines, header+1, "excludepkgs="), header+1
	}
	for _, name := range packages {
		value := strings.TrimSpace(excludeLine.FindStringSubmatch(lines[setting])[1])
		if !slices.Contains(strings.Fields(strings.ReplaceAll(value, ",", " ")), name) {
			lines[setting] = "excludepkgs=" + strings.TrimSuffix(name+","+value, ",")
		}
	}
	return strings.Join(lines, "\n")
}
