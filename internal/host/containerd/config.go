package containerd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
)

// configFile is config.toml, or a file that it imports.
type configFile struct {
	path    string
	version int64
	content nodeconfig.Table
	// read is the content as it was on disk, encoded anew so that it can be compared.
	read string
}

// section names the table that holds the settings for images.
func (f configFile) section() []string {
	switch f.version {
	case 1:
		return []string{"plugins", "cri"}
	case 2:
		return []string{"plugins", "io.containerd.grpc.v1.cri"}
	}
	return []string{"plugins", "io.containerd.cri.v1.images"}
}

func (f configFile) registry(keys ...string) []string {
	return slices.Concat(f.section(), []string{"registry"}, keys)
}

func (f configFile) sandboxImage() []string {
	if f.version < 3 {
		return append(f.section(), "sandbox_image")
	}
	return append(f.section(), "pinned_images", "sandbox")
}

// naming returns the version whose names the settings must have in this file. containerd 2 takes the names of
// several versions in one file, and lets one's table replace the other's, so a second table would lose the first.
func (f configFile) naming(now configFile) int64 {
	if now.version < 3 || f.version >= 3 {
		return f.version
	}
	section := func(version int64) nodeconfig.Table { return f.content.At(configFile{version: version}.section()...) }
	old := f.version
	if section(2) != nil {
		old = 2
	}
	// In a file without a version, containerd 2.0 to 2.2 read only the new names.
	if f.version == 1 && now.version == 3 || section(3) != nil && section(old)["registry"] == nil && section(old)["sandbox_image"] == nil {
		return 3
	}
	return old
}

func (f configFile) holdsLogin() bool {
	configs := f.content.At(f.registry("configs")...)
	for host := range configs {
		if len(configs.At(host, "auth")) > 0 {
			return true
		}
	}
	return false
}

// config holds the files in the order in which containerd loads them.
type config []configFile

// loadConfig gives a missing or empty config.toml the version that containerd itself would write.
func loadConfig(d *draft, path string, now configFile) (files config, err error) {
	for pending := []string{path}; len(pending) > 0; pending = pending[1:] {
		if slices.ContainsFunc(files, func(f configFile) bool { return f.path == pending[0] }) {
			continue
		}
		f, err := loadFile(d, pending[0])
		if err != nil {
			return nil, err
		}
		if len(files) == 0 && len(f.content) == 0 {
			f.version, f.content["version"] = now.version, now.version
		} else if len(files) > 0 {
			f.version = cmp.Or(f.version, files[0].version)
		}
		f.version = cmp.Or(f.version, 1)
		f.version = f.naming(now)
		imports, err := f.imports()
		if err != nil {
			return nil, err
		}
		// containerd 1 lists the files that it has loaded, and some of its versions pass over a relative pattern.
		if loaded := now.content.Texts("imports"); now.version < 3 && slices.Contains(loaded, path) {
			imports = slices.DeleteFunc(imports, func(name string) bool { return !slices.Contains(loaded, name) })
		}
		files, pending = append(files, f), append(pending, imports...)
	}
	return files, nil
}

func loadFile(d *draft, path string) (f configFile, err error) {
	text, err := d.read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	if f.content, err = nodeconfig.ParseTable([]byte(text)); err != nil {
		// The parser's own words can quote a password.
		fault, _ := errors.AsType[toml.ParseError](err)
		return f, fmt.Errorf("%s is not valid TOML at line %d; correct it", path, fault.Position.Line)
	}
	f.path = path
	f.version, _ = f.content["version"].(int64)
	f.read, err = nodeconfig.Encode(f.content)
	return f, err
}

func (f configFile) imports() (paths []string, err error) {
	for _, pattern := range f.content.Texts("imports") {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(filepath.Dir(f.path), pattern)
		}
		matches := []string{filepath.Clean(pattern)}
		if strings.Contains(pattern, "*") {
			if matches, err = filepath.Glob(pattern); err != nil {
				return nil, fmt.Errorf("%s imports %s: %w", f.path, pattern, err)
			}
		}
		paths = append(paths, matches...)
	}
	return paths, nil
}

// decisive returns the last file with settings for images. In containerd 1 it replaces those of all earlier
// files, so a drop-in of our own would wipe out the administrator's. In containerd 2 it wins key by key.
func (c config) decisive() configFile {
	for _, f := range slices.Backward(c) {
		if f.content.At(f.section()...) != nil {
			return f
		}
	}
	return c[0]
}

// save adds the files whose content has changed to the draft.
func (c config) save(d *draft) error {
	for _, f := range c {
		text, err := nodeconfig.Encode(f.content)
		if err != nil {
			return fmt.Errorf("write %s: %w", f.path, err)
		}
		if text != f.read {
			header := "# stm install has rewritten this file. The former one, with its comments, is below " + backupName + ".\n"
			d.write(change{path: f.path, text: header + text, private: f.holdsLogin(), restart: true})
		}
	}
	return nil
}
