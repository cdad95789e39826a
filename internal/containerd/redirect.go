package containerd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/distribution/reference"

	"github.com/shturval-updater/shturval-updater/internal/registry"
)

// RedirectsVariable names the environment variable that holds the JSON of the Redirects.
const RedirectsVariable = "MIRROR_REDIRECTS"

// Redirects asks a node that stm install has set up to look for the images of more registries in the same mirror.
// It also renews the redirects that the node has, which with updater 0.1.0 asked the mirror for tags first.
type Redirects struct {
	Mirror     registry.Location `json:"mirror"`
	PlainHTTP  bool              `json:"plainHTTP,omitempty"`
	Registries []string          `json:"registries"`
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
	var ours []string
	for _, host := range r.Registries {
		if !redirectable(host, r.Mirror) {
			return result, fmt.Errorf("%.200q is no registry that can be redirected", host)
		}
		switch present, theirs := hosts.redirectOf(host); {
		case theirs:
			result.Left = append(result.Left, host)
		case !present:
			result.Added, ours = append(result.Added, host), append(ours, host)
		}
	}
	if err := hosts.redirectAll(s, now.login(s.Mirror.Host).header(), ours); err != nil || r.DryRun {
		return result, err
	}
	return result, hosts.commit(n.newBackup())
}

// redirectable goes by the grammar of references, which is what makes a host safe to use as a folder's name.
func redirectable(host string, mirror registry.Location) bool {
	ref, err := reference.ParseNamed(host + "/a/b")
	return err == nil && reference.Domain(ref) == host && host != mirror.Host
}

// redirectOf reports whether a registry has a redirect of ours, or else settings of the administrator's.
func (h hostsDirs) redirectOf(host string) (present, theirs bool) {
	dir, exists := h.dir(host)
	if text, err := h.read(filepath.Join(dir, hostsName)); !errors.Is(err, fs.ErrNotExist) {
		return ourBlock.MatchString(text), !ourBlock.MatchString(text)
	}
	_, catchAll := h.dir(everyHost)
	return false, h.certificatesOnly(dir) || !exists && catchAll
}

// pointedAt looks for an entry that stm install has written for the mirror, which is what shows that the node is ours to change.
func (h hostsDirs) pointedAt(s Settings) bool {
	return len(h.leadingTo(s.address()))+len(h.leadingTo(s.redirectAddress())) > 0
}
