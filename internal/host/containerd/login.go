package containerd

import (
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/base/atomicfile"
	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
)

// login is a node's account of the mirror. The zero value is none.
type login struct{ username, password string }

func (f configFile) login(host string) login {
	auth := f.content.At(f.registry("configs", host, "auth")...)
	return login{auth.Text("username"), auth.Text("password")}
}

// loginAfter returns the login that a node has once these settings are in force.
func loginAfter(s nodeconfig.Settings, now configFile) login {
	if s.Username == "" && !s.DropLogin {
		return now.login(s.Mirror.Host)
	}
	return login{s.Username, s.Password}
}

func (l login) header() string {
	if l.username == "" {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(l.username+":"+l.password))
}

func (c config) dropLogin(host string) {
	for _, f := range c {
		configs := f.content.At(f.registry("configs")...)
		if delete(configs.At(host), "auth"); len(configs.At(host)) == 0 {
			delete(configs, host)
		}
	}
}

// erase takes the password, as we spell it, out of the copies below a folder.
func (l login) erase(backups string) error {
	line, err := nodeconfig.Encode(map[string]string{"password": l.password})
	if err != nil || l.username == "" {
		return err
	}
	eraser := strings.NewReplacer(line, "password = \"\" # stm install has erased it.\n", l.header(), "")
	err = filepath.WalkDir(backups, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(path)
		if erased := eraser.Replace(string(text)); err == nil && erased != string(text) {
			return atomicfile.WriteBytes(path, 0o600, []byte(erased))
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
