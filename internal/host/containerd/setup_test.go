package containerd

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// machine is a simulated node. Its files are real, and its containerd only reads them.
type machine struct {
	t                         *testing.T
	dir                       string
	restarts                  int
	killMode, start, pullFail error
}

var settings = nodeconfig.Settings{
	Mirror: registry.Location{Host: "m.example:5000", Prefix: "p"}, CA: "CA\n", Username: "ops", Password: `p"a\ss`,
	Redirected: []string{"docker.io"}, SandboxImage: "m.example:5000/p/pause:3.10", Proof: "m.example:5000/p/updater:1",
}

func newMachine(t *testing.T, files map[string]string) *machine {
	m := &machine{t: t, dir: t.TempDir()}
	m.put(files)
	return m
}

func (m *machine) put(files map[string]string) {
	for name, text := range files {
		path := filepath.Join(m.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(strings.ReplaceAll(text, "DIR", m.dir)), 0o644)); err != nil {
			m.t.Fatal(err)
		}
	}
}

func (m *machine) dump(context.Context) (configFile, error) {
	files, err := loadConfig(&draft{}, filepath.Join(m.dir, "config.toml"), configFile{version: 2})
	if err != nil {
		return configFile{}, err
	}
	return files.decisive(), nil
}

func (m *machine) restartable(context.Context) error  { return m.killMode }
func (m *machine) pull(context.Context, string) error { return m.pullFail }

func (m *machine) restart(context.Context) (err error) {
	m.restarts++
	err, m.start = m.start, nil
	return err
}

func (m *machine) setUp(s nodeconfig.Settings) (nodeconfig.Result, error) {
	files := layout{config: filepath.Join(m.dir, "config.toml"), certs: filepath.Join(m.dir, "certs.d")}
	return node{daemon: m, layout: files, pending: filepath.Join(m.dir, "pending")}.setUp(m.t.Context(), s)
}

func (m *machine) must(s nodeconfig.Settings) nodeconfig.Result {
	m.t.Helper()
	result, err := m.setUp(s)
	if err != nil {
		m.t.Fatal(err)
	}
	return result
}

// files leaves the backups out.
func (m *machine) files() map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(m.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(name, backupName) {
			return err
		}
		text, err := os.ReadFile(filepath.Join(m.dir, name))
		files[name] = strings.ReplaceAll(string(text), m.dir, "DIR")
		return err
	})
	if err != nil {
		m.t.Fatal(err)
	}
	return files
}

func TestOnlyConfigTomlNeedsARestart(t *testing.T) {
	const original = "# ours\nversion = 2\n"
	m := newMachine(t, map[string]string{"config.toml": original})
	first := m.must(settings)
	kept, err := os.ReadFile(filepath.Join(first.Backup, m.dir, "config.toml"))
	if err != nil || string(kept) != original || m.restarts != 1 {
		t.Fatalf("after %d restarts the backup is %q: %v", m.restarts, kept, err)
	}
	if info, err := os.Stat(filepath.Join(m.dir, "config.toml")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file with the password is %v: %v", info.Mode(), err)
	}
	s := settings
	s.SandboxImage = "m.example:5000/p/pause:3.11"
	if again := m.must(s); again != (nodeconfig.Result{}) {
		t.Errorf("a second run, with the next release's pause image, gives %+v", again)
	}
	s.CA = "new CA\n"
	if got := m.must(s); got.Changed != 1 || got.Restarted {
		t.Errorf("a new CA gives %+v", got)
	}
	s.Password = "new"
	if got := m.must(s); got.Changed != 2 || m.restarts != 2 {
		t.Errorf("a new password gives %+v", got)
	}
	if err := os.WriteFile(filepath.Join(m.dir, "pending"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if got := m.must(s); !got.Restarted || m.must(s).Restarted {
		t.Errorf("after a run that was killed before its restart: %+v", got)
	}
}

func TestAFailureLeavesTheFilesAsTheyWere(t *testing.T) {
	fault := errors.New("the fault")
	for name, tt := range map[string]struct {
		spoil    func(*machine)
		restarts int
	}{
		"a restart would end the containers": {func(m *machine) { m.killMode = fault }, 0},
		"containerd does not come up":        {func(m *machine) { m.start = fault }, 2},
		"it cannot pull":                     {func(m *machine) { m.pullFail = fault }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, map[string]string{"config.toml": "version = 2 # ours\n", "certs.d/docker.io/hosts.toml": "[host]\n"})
			before := m.files()
			tt.spoil(m)
			if _, err := m.setUp(settings); !errors.Is(err, fault) || m.restarts != tt.restarts {
				t.Errorf("%d restarts and %v, want %d and the fault", m.restarts, err, tt.restarts)
			}
			if after := m.files(); !maps.Equal(after, before) {
				t.Errorf("the files are %q, want %q", after, before)
			}
		})
	}
}

func TestBadTomlIsNamedAndNotQuoted(t *testing.T) {
	m := newMachine(t, map[string]string{"config.toml": "version = 2\npassword = hunter\n"})
	if _, err := m.setUp(settings); err == nil || !strings.Contains(err.Error(), "config.toml is not valid TOML at line 2") || strings.Contains(err.Error(), "hunter") {
		t.Errorf("got %v", err)
	}
}

func TestConfigFlag(t *testing.T) {
	for args, want := range map[string]string{
		"": defaultConfig, "--log-level debug --config /a.toml": "/a.toml", "-c /a.toml": "/a.toml", "-l debug -config=/a.toml": "/a.toml", "-address /c/c.sock": defaultConfig,
	} {
		if got, err := configOf(strings.Fields(args)); err != nil || got != want {
			t.Errorf("containerd %s reads %s, want %s: %v", args, got, want, err)
		}
	}
}
