package containerd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/shturval-updater/shturval-updater/internal/registry"
)

// RedirectsVariable names the environment variable that holds the JSON of the Redirects.
const RedirectsVariable = "MIRROR_REDIRECTS"

// Redirects asks a node that stm install has set up to look for the images of more registries in the same mirror.
type Redirects struct {
	Mirror    registry.Location `json:"mirror"`
	PlainHTTP bool              `json:"plainHTTP,omitempty"`
	// Registries maps each host to an image that a service pulls from it under that name, or to "".
	Registries map[string]string `json:"registries"`
	DryRun     bool              `json:"dryRun,omitempty"`
}

// Redirected says what was done to a node, or would be. Its JSON is the pod's termination message.
type Redirected struct {
	// SetUp is false if stm install has not pointed the node at this mirror. It is then left alone.
	SetUp bool `json:"setUp"`
	// Added names the registries that had no redirect, and Left those for which the administrator has settings.
	Added []string `json:"added,omitempty"`
	Left  []string `json:"left,omitempty"`
}

func (n node) redirect(ctx context.Context, r Redirects) (result Redirected, err error) {
	now, err := n.dump(ctx)
	if err != nil {
		return result, fmt.Errorf("containerd refuses its present settings: %w", err)
	}
	hosts := hostsDirs{draft: &draft{}, roots: filepath.SplitList(now.content.text(now.registry("config_path")...))}
	s := Settings{Mirror: r.Mirror, PlainHTTP: r.PlainHTTP}
	if result.SetUp = hosts.pointedAt(s); !result.SetUp {
		return result, nil
	}
	for _, host := range slices.Sorted(maps.Keys(r.Registries)) {
		if !redirectable(host, r.Mirror) {
			return result, fmt.Errorf("%.200q is no registry that can be redirected", host)
		}
		file, present, theirs := hosts.redirectOf(host)
		texts := hosts.forms(s, host)
		switch {
		case theirs:
			result.Left = append(result.Left, host)
			continue
		case present == "", present == texts.trial:
			result.Added = append(result.Added, host)
		}
		if !r.DryRun {
			if err := errors.Join(n.settle(ctx, file, present, texts, r.Registries[host]), ctx.Err()); err != nil {
				return result, fmt.Errorf("redirect %s: %w", host, err)
			}
		}
	}
	return result, nil
}

// redirectable goes by the grammar of references, which is what makes a host safe to use as a folder's name.
func redirectable(host string, mirror registry.Location) bool {
	ref, err := reference.ParseNamed(host + "/a/b")
	return err == nil && reference.Domain(ref) == host && host != mirror.Host
}

// registryAnswers matches containerd's words for a registry that was reached, and lacks an image or wants a login for it.
var registryAnswers = regexp.MustCompile(`: not found|unexpected status|failed with status code|pull access denied|failed to authorize`)

// unreachable is false too for a pull that has found its tag, and then run out of time or room.
func unreachable(failure string) bool {
	return strings.Contains(failure, "failed to resolve") && !registryAnswers.MatchString(failure)
}

// settle puts the mirror first only where the node cannot reach the registry, and each pull would first wait for that. Elsewhere
// a tag that the mirror happens to hold, such as redis:7, would stop following the registry, and the mirror would see every pod's login for it.
func (n node) settle(ctx context.Context, file, present string, f forms, image string) error {
	// A run that was killed leaves the trial behind.
	if present != "" && present != f.trial && (present != f.registryFirst || image == "") {
		return nil
	}
	if image == "" {
		return writeHosts(file, f.registryFirst)
	}
	if err := writeHosts(file, f.trial); err != nil {
		return err
	}
	if err := n.pull(ctx, image); err != nil && unreachable(err.Error()) {
		return writeHosts(file, f.mirrorFirst)
	}
	return writeHosts(file, f.registryFirst)
}

func writeHosts(file, text string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return writeFile(file, text, 0o644)
}

// redirectOf returns a registry's hosts.toml with its text, which is empty if there is none.
// theirs is true where the administrator's settings serve the registry, and no redirect of ours does.
func (h hostsDirs) redirectOf(host string) (file, text string, theirs bool) {
	dir, exists := h.dir(host)
	file = filepath.Join(dir, hostsName)
	text, err := h.read(file)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, text, !ourBlock.MatchString(text)
	}
	_, catchAll := h.dir(everyHost)
	return file, "", h.certificatesOnly(dir) || !exists && catchAll
}

// pointedAt looks for an entry that stm install has written for the mirror, which is what shows that the node is ours to change.
func (h hostsDirs) pointedAt(s Settings) bool {
	for _, root := range h.roots {
		dirs, _ := os.ReadDir(root) // A folder that is absent holds no entry.
		for _, dir := range dirs {
			text, _ := h.read(filepath.Join(root, dir.Name(), hostsName))
			ours, _ := parseTable([]byte(ourBlock.FindString(text)))
			if ours.at("host", s.address()) != nil || ours.at("host", s.redirectAddress()) != nil {
				return true
			}
		}
	}
	return false
}

// forms are the texts that a redirect can have.
type forms struct {
	// trial leaves the mirror out. registryFirst asks it for what the registry fails to give.
	trial, registryFirst, mirrorFirst string
}

func (h hostsDirs) forms(s Settings, host string) forms {
	entry := func(address string, to server) string {
		text, _ := to.entry(address) // Strings always encode.
		return text
	}
	direct, mirror := entry(origin(host)), entry(s.redirectAddress(), h.toMirror(s))
	return forms{
		trial:         blockStart + direct + blockEnd,
		registryFirst: blockStart + direct + mirror + blockEnd,
		mirrorFirst:   blockStart + mirror + blockEnd,
	}
}

// origin is the entry that containerd itself makes for a registry.
func origin(host string) (address string, to server) {
	to.Capabilities = pullOnly
	if host == "docker.io" {
		return "https://registry-1.docker.io", to
	} else if to.SkipVerify = (registry.Location{Host: host}).Loopback(); to.SkipVerify {
		return "http://" + host, to
	}
	return "https://" + host, to
}
