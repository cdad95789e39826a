package containerd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
)

const localPull = "use_local_image_pull"

// layout says where a node's containerd keeps its settings.
type layout struct {
	// config is config.toml, which need not exist.
	config string
	// certs is the folder for hosts.toml files where the node names none. dockerCerts is containerd 2's second default.
	certs, dockerCerts string
}

func (l layout) backups() string { return filepath.Join(filepath.Dir(l.config), backupName) }

func (l layout) newBackup() string {
	return filepath.Join(l.backups(), time.Now().UTC().Format("20060102T150405Z"))
}

// plan works out the files that give containerd the settings. now is containerd's own dump of its present ones.
func plan(l layout, now configFile, s nodeconfig.Settings) (*draft, error) {
	d := &draft{}
	files, err := loadConfig(d, l.config, now)
	if err != nil {
		return nil, err
	}
	f := files.decisive()
	roots := now.content.Text(now.registry("config_path")...)
	if roots == "" || len(now.content.At(now.registry("mirrors")...)) > 0 {
		roots = l.defaultRoots(now)
		f.content.Set(roots, f.registry("config_path")...)
	}
	hosts := hostsDirs{draft: d, roots: filepath.SplitList(roots)}
	// From 2.1 on, containerd pulls through a service that takes a list of folders for one path, and so finds no
	// hosts.toml. A login makes it pull by itself, and so does this setting.
	if images := (configFile{version: 3}).section(); len(hosts.roots) > 1 && s.Username == "" && now.content.At(images...)[localPull] == false {
		f.content.Set(true, append(images, localPull)...)
	}
	if err := hosts.convertLegacy(files, now); err != nil {
		return nil, err
	}
	if err := hosts.point(s, loginAfter(s, now).header()); err != nil {
		return nil, err
	}
	if s.DropLogin {
		files.dropLogin(s.Mirror.Host)
	}
	for _, w := range wanted(s, f) {
		f.content.Set(w.value, w.keys...)
	}
	if s.Username != "" {
		// containerd would prefer these to the password.
		for _, key := range []string{"auth", "identitytoken"} {
			delete(f.content.At(f.registry("configs", s.Mirror.Host, "auth")...), key)
		}
	}
	return d, files.save(d)
}

func (l layout) defaultRoots(now configFile) string {
	if _, err := os.Stat(l.dockerCerts); err == nil && now.version >= 3 {
		return l.certs + string(filepath.ListSeparator) + l.dockerCerts
	}
	return l.certs
}

type setting struct {
	value string
	keys  []string
}

func wanted(s nodeconfig.Settings, f configFile) (wanted []setting) {
	if s.SandboxImage != "" {
		wanted = append(wanted, setting{s.SandboxImage, f.sandboxImage()})
	}
	if s.Username != "" {
		wanted = append(wanted,
			setting{s.Username, f.registry("configs", s.Mirror.Host, "auth", "username")},
			setting{s.Password, f.registry("configs", s.Mirror.Host, "auth", "password")})
	}
	return wanted
}

// inForce checks containerd's dump of the new files, as a file that we do not know of may override them.
func inForce(s nodeconfig.Settings, dump configFile) error {
	wanted := wanted(s, dump)
	if i := slices.IndexFunc(wanted, func(w setting) bool { return dump.content.Text(w.keys...) != w.value }); i >= 0 {
		keys := wanted[i].keys
		return fmt.Errorf("containerd does not take the new value of %s, as another of its files overrides it; remove it there", keys[len(keys)-1])
	}
	return nil
}
