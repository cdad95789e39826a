package containerd

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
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
			if again := m.must(s); again != (Result{}) {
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
	files, err := loadConfig(&draft{}, root, configFile{version: 2, content: table{"imports": []any{root}}})
	if err != nil || files.decisive().path != root {
		t.Errorf("the settings would go into one of %v: %v", files, err)
	}
}
