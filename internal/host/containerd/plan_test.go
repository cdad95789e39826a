package containerd

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
)

// Each archive holds a node's files, and below "after/" those that must differ afterwards.
func TestSettings(t *testing.T) {
	names, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(names) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			archive, err := txtar.ParseFile(name)
			if err != nil {
				t.Fatal(err)
			}
			before, want := map[string]string{}, map[string]string{}
			for _, f := range archive.Files {
				path, after := strings.CutPrefix(f.Name, "after/")
				if want[path] = string(f.Data); !after {
					before[path] = string(f.Data)
				}
			}
			s, m := settings, newMachine(t, before)
			if strings.Contains(name, "plain") {
				s.PlainHTTP, s.Username, s.Password = true, "", ""
			}
			m.must(s)
			if got := m.files(); !maps.Equal(got, want) {
				for _, path := range slices.Sorted(maps.Keys(got)) {
					if got[path] != want[path] {
						t.Logf("\n-- after/%s --\n%s", path, got[path])
					}
				}
				t.Errorf("the files %q differ from the archive's", slices.Sorted(maps.Keys(got)))
			}
			if again := m.must(s); again != (nodeconfig.Result{}) {
				t.Errorf("a second run gives %+v", again)
			}
		})
	}
}

func TestAFileThatContainerdPassesOverIsNotEdited(t *testing.T) {
	m := newMachine(t, map[string]string{
		"config.toml":     "version = 2\nimports = ['conf.d/*.toml']\n",
		"conf.d/cri.toml": "[plugins.'io.containerd.grpc.v1.cri']\nenable_selinux = true\n",
	})
	root := filepath.Join(m.dir, "config.toml")
	files, err := loadConfig(&draft{}, root, configFile{version: 2, content: nodeconfig.Table{"imports": []any{root}}})
	if err != nil || files.decisive().path != root {
		t.Errorf("the settings would go into one of %v: %v", files, err)
	}
}

// planned returns config.toml as it is after a plan, for a containerd with this dump.
func planned(t *testing.T, text string, now configFile, s nodeconfig.Settings) nodeconfig.Table {
	t.Helper()
	dir := newMachine(t, map[string]string{"config.toml": text}).dir
	l := layout{config: filepath.Join(dir, "config.toml"), certs: filepath.Join(dir, "certs.d")}
	d, err := plan(l, now, s)
	if err != nil {
		t.Fatal(err)
	}
	if text, err = d.read(l.config); err != nil {
		t.Fatal(err)
	}
	content, err := nodeconfig.ParseTable([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestTheSettingsGetTheNamesThatContainerdReads(t *testing.T) {
	const (
		cgroups  = "[plugins.'io.containerd.grpc.v1.cri'.containerd.runtimes.runc.options]\nSystemdCgroup = true\n"
		newLogin = "[plugins.'io.containerd.cri.v1.images'.registry.configs.other.auth]\nusername = 'other'\n"
	)
	for name, tt := range map[string]struct {
		text             string
		containerd, want int64
	}{
		"containerd 1 goes by the version":   {cgroups, 2, 1},
		"2.2 without a version":              {cgroups, 3, 3},
		"2.3 would choose between two":       {cgroups, 4, 2},
		"2.3 with the oldest names":          {"[plugins.cri]\nsandbox_image = 'old'\n", 4, 1},
		"version 2":                          {"version = 2\n" + cgroups, 3, 2},
		"an old table would replace the new": {"version = 2\n" + cgroups + newLogin, 3, 3},
		"as it does already":                 {"version = 2\n[plugins.'io.containerd.grpc.v1.cri'.registry]\n" + newLogin, 3, 2},
	} {
		content := planned(t, tt.text, configFile{version: tt.containerd}, settings)
		if err := inForce(settings, configFile{version: tt.want, content: content}); err != nil {
			t.Errorf("%s: want the names of version %d, got %v", name, tt.want, content)
		}
	}
}

func TestContainerd2ReadsAListOfFolders(t *testing.T) {
	one := t.TempDir()
	two, images := one+string(os.PathListSeparator)+t.TempDir(), configFile{version: 3}.section()
	for name, tt := range map[string]struct {
		roots, username string
		transfers, want bool
	}{
		"a list":                {roots: two, transfers: true, want: true},
		"one folder":            {roots: one, transfers: true},
		"a login does the same": {roots: two, transfers: true, username: "ops"},
		"containerd 2.0":        {roots: two},
	} {
		s, now := settings, configFile{version: 3, content: nodeconfig.Table{}}
		s.Username = tt.username
		if now.content.Set(tt.roots, now.registry("config_path")...); tt.transfers {
			now.content.At(images...)[localPull] = false
		}
		if _, got := planned(t, "version = 3\n", now, s).At(images...)[localPull]; got != tt.want {
			t.Errorf("%s: %s is set: %t", name, localPull, got)
		}
	}
}
