package containerd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/distribution/reference"

	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

func (n node) redirect(ctx context.Context, r nodeconfig.Redirects) (result nodeconfig.Redirected, err error) {
	now, err := n.dump(ctx)
	if err != nil {
		return result, fmt.Errorf("containerd refuses its present settings: %w", err)
	}
	hosts := hostsDirs{draft: &draft{}, roots: filepath.SplitList(now.content.Text(now.registry("config_path")...))}
	s := nodeconfig.Settings{Mirror: r.Mirror, PlainHTTP: r.PlainHTTP}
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
	if text, err := h.read(filepath.Join(dir, nodeconfig.HostsName)); !errors.Is(err, fs.ErrNotExist) {
		return ourBlock.MatchString(text), !ourBlock.MatchString(text)
	}
	_, catchAll := h.dir(everyHost)
	return false, h.certificatesOnly(dir) || !exists && catchAll
}

// pointedAt looks for an entry that stm install has written for the mirror, which is what shows that the node is ours to change.
func (h hostsDirs) pointedAt(s nodeconfig.Settings) bool {
	return len(h.leadingTo(s.Address()))+len(h.leadingTo(s.RedirectAddress())) > 0
}
