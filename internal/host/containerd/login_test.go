package containerd

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
)

func TestAFormerLoginIsLeftInNoFile(t *testing.T) {
	former := settings
	former.Username, former.Password = "ann", "may-push"
	for name, change := range map[string]func(*nodeconfig.Settings){
		"replaced":   func(*nodeconfig.Settings) {},
		"taken away": func(s *nodeconfig.Settings) { s.Username, s.Password, s.DropLogin = "", "", true },
	} {
		m := newMachine(t, map[string]string{"config.toml": "version = 2\n[plugins.'io.containerd.grpc.v1.cri'.registry.configs.other.auth]\npassword = 'theirs'\n"})
		m.must(former)
		m.redirect(nodeconfig.Redirects{Mirror: former.Mirror, Registries: []string{"quay.io"}})
		s := settings
		change(&s)
		if got := m.must(s); !got.Restarted || got.Backup == "" || got.NoLogin != s.DropLogin || !strings.Contains(m.files()["config.toml"], "theirs") {
			t.Errorf("%s: got %+v and\n%s", name, got, m.files()["config.toml"])
		}
		err := filepath.WalkDir(m.dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := os.ReadFile(path)
			if strings.Contains(string(text), former.Password) || strings.Contains(string(text), login{former.Username, former.Password}.header()) {
				t.Errorf("%s: %s still holds it", name, path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestALoginThatIsNotGivenStays(t *testing.T) {
	s, m := settings, installed(t, nil)
	s.Username, s.Password = "", ""
	if got := m.must(s); got != (nodeconfig.Result{}) {
		t.Errorf("got %+v", got)
	}
}
