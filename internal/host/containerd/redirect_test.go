package containerd

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
)

const (
	quayHosts = "certs.d/quay.io/hosts.toml"

	// of010 is a redirect as updater 0.1.0 wrote it.
	of010 = `# BEGIN stm install
[host."https://m.example:5000/v2/p"]
capabilities = ["pull", "resolve"]
override_path = true
ca = "DIR/certs.d/m.example:5000/ca.crt"
# END stm install
`
)

func (m *machine) redirect(r nodeconfig.Redirects) nodeconfig.Redirected {
	m.t.Helper()
	result, err := node{daemon: m, layout: layout{config: filepath.Join(m.dir, "config.toml")}}.redirect(m.t.Context(), r)
	if err != nil {
		m.t.Fatal(err)
	}
	return result
}

func installed(t *testing.T, files map[string]string) *machine {
	m := newMachine(t, files)
	m.must(settings)
	m.restarts = 0
	return m
}

func TestAnUpdateWritesTheSameRedirectAsAnInstallation(t *testing.T) {
	s, fresh, m := settings, newMachine(t, nil), installed(t, nil)
	s.Redirected = []string{"docker.io", "quay.io"}
	fresh.must(s)
	for run := range 2 {
		if got := m.redirect(nodeconfig.Redirects{Mirror: s.Mirror, Registries: s.Redirected}); !got.SetUp || len(got.Added) != 1-run {
			t.Errorf("run %d gives %+v", run, got)
		}
	}
	if got, want := m.files(), fresh.files(); !maps.Equal(got, want) || m.restarts > 0 {
		t.Errorf("after %d restarts the files are %q, want %q", m.restarts, got, want)
	}
	if info, err := os.Stat(filepath.Join(m.dir, quayHosts)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the redirect holds the login, and is %v: %v", info.Mode(), err)
	}
}

func TestEveryRedirectOf010IsPutRight(t *testing.T) {
	const cache, ported = "# Ours.\n[host.'https://cache.example']\n", "certs.d/git.example_5050_/hosts.toml"
	left := map[string]string{
		"certs.d/broken.example/hosts.toml": "= no TOML\n" + of010,
		"certs.d/moved.example/hosts.toml":  strings.ReplaceAll(of010, "m.example", "other.example"),
	}
	for name, run := range map[string]func(*machine){
		"by stm install": func(m *machine) { m.must(settings) },
		"by an update": func(m *machine) {
			m.redirect(nodeconfig.Redirects{Mirror: settings.Mirror, Registries: []string{"docker.io"}})
		},
	} {
		m := installed(t, nil)
		m.put(left)
		m.put(map[string]string{"certs.d/docker.io/hosts.toml": of010, quayHosts: cache + of010, ported: of010})
		run(m)
		files := m.files()
		for file, want := range map[string]string{
			"certs.d/docker.io/hosts.toml": "https://registry-1.docker.io", quayHosts: "https://cache.example", ported: "https://git.example:5050",
		} {
			if got := askedForTags(t, files[file]); got[0] != want || !strings.Contains(got[len(got)-1], "m.example") {
				t.Errorf("%s: %s asks %q for a tag, want %s first and the mirror last", name, file, got, want)
			}
		}
		for file, want := range left {
			if files[file] != want {
				t.Errorf("%s: %s has become\n%s", name, file, files[file])
			}
		}
	}
}

// askedForTags returns the hosts that may resolve, in their order.
func askedForTags(t *testing.T, text string) (hosts []string) {
	t.Helper()
	file := nodeconfig.Table{}
	read, err := toml.Decode(text, &file)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	for _, key := range read.Keys() {
		if len(key) == 2 && key[0] == "host" && file.At(key...).Resolves() {
			hosts = append(hosts, key[1])
		}
	}
	return hosts
}

func TestTheRegistryIsAskedAsTheAdministratorHasSetIt(t *testing.T) {
	const mirror = "https://m.example:5000/v2/p/ https://m.example:5000/v2/p//"
	for name, tt := range map[string]struct{ theirs, asked, holds string }{
		"their server stands for the registry": {
			"server = 'https://proxy.example'\nca = 'proxy.crt'\n[header]\nx-site = 'a'\n", "https://proxy.example " + mirror,
			"ca = \"proxy.crt\"\ncapabilities = [\"pull\", \"resolve\"]\ndial_timeout = \"6s\"\n[host.\"https://proxy.example\".header]\nx-site = \"a\"\n",
		},
		"their timeout":            {"dial_timeout = '1s'\n", "https://quay.io " + mirror, `dial_timeout = "1s"`},
		"it is not asked twice":    {"[host.'https://quay.io']\n", "https://quay.io " + mirror, ""},
		"but once for tags":        {"[host.'https://quay.io']\ncapabilities = ['pull']\n", "https://quay.io/ " + mirror, ""},
		"unless they forbid that":  {"capabilities = ['pull']\n", mirror, ""},
		"the mirror is their only": {"server = 'https://m.example:5000/v2/p'\noverride_path = true\n", "", ""},
	} {
		s, m := settings, newMachine(t, map[string]string{quayHosts: tt.theirs})
		s.Redirected = []string{"quay.io"}
		m.must(s)
		text := m.files()[quayHosts]
		if got := strings.Join(askedForTags(t, text), " "); got != tt.asked || !strings.HasPrefix(text, tt.theirs) || !strings.Contains(text, tt.holds) {
			t.Errorf("%s: asks %q, want %q and %q in\n%s", name, got, tt.asked, tt.holds, text)
		}
	}
}

func TestKubeadmsImagesComeFromTheMirror(t *testing.T) {
	const mirror = "https://m.example/v2/p"
	text, err := nodeconfig.Redirect("registry.k8s.io", mirror, "", nil)
	if asked := strings.Join(askedForTags(t, text), " "); err != nil || asked != mirror {
		t.Errorf("asks %q, %v", asked, err)
	}
}

func TestWhereNoRedirectIsWritten(t *testing.T) {
	const theirs = "[host.'https://cache.example']\n"
	byHand := map[string]string{
		"config.toml":                       "version = 2\n[plugins.'io.containerd.grpc.v1.cri'.registry]\nconfig_path = 'DIR/certs.d'\n",
		"certs.d/m.example:5000/hosts.toml": "[host.'https://m.example:5000']\n",
	}
	left := nodeconfig.Redirected{SetUp: true, Left: []string{"quay.io"}}
	for name, tt := range map[string]struct {
		machine *machine
		change  func(*nodeconfig.Redirects)
		want    nodeconfig.Redirected
	}{
		"a dry run":               {installed(t, nil), func(r *nodeconfig.Redirects) { r.DryRun = true }, nodeconfig.Redirected{SetUp: true, Added: []string{"quay.io"}}},
		"another mirror":          {installed(t, nil), func(r *nodeconfig.Redirects) { r.Mirror.Host = "other.example" }, nodeconfig.Redirected{}},
		"the same without TLS":    {installed(t, nil), func(r *nodeconfig.Redirects) { r.PlainHTTP = true }, nodeconfig.Redirected{}},
		"no config_path":          {machine: newMachine(t, nil)},
		"set up by hand":          {machine: newMachine(t, byHand)},
		"the administrator's own": {machine: installed(t, map[string]string{quayHosts: theirs}), want: left},
		"their certificates":      {machine: installed(t, map[string]string{"certs.d/quay.io/ca.crt": "CA"}), want: left},
		"their _default":          {machine: installed(t, map[string]string{"certs.d/_default/hosts.toml": theirs}), want: left},
	} {
		r, before := nodeconfig.Redirects{Mirror: settings.Mirror, Registries: []string{"quay.io"}}, tt.machine.files()
		if tt.change != nil {
			tt.change(&r)
		}
		if got := tt.machine.redirect(r); !reflect.DeepEqual(got, tt.want) || !maps.Equal(tt.machine.files(), before) {
			t.Errorf("%s: got %+v and the files %q, want %+v and no change", name, got, tt.machine.files(), tt.want)
		}
	}
}

func TestARedirectTrustsTheMirrorAsTheNodeDoes(t *testing.T) {
	const own = "certs.d/m.example:5000/"
	for name, tt := range map[string]struct {
		files map[string]string
		want  string
	}{
		"Docker's layout": {
			map[string]string{own + "a.crt": "", own + "b.crt": "", own + "node.cert": "", own + "node.key": ""},
			`ca = ["OWNa.crt","OWNb.crt"]` + "\n" + `client = [["OWNnode.cert", "OWNnode.key"]]`,
		},
		"an entry of the administrator's": {
			map[string]string{own + nodeconfig.HostsName: "skip_verify = true\n[host.'https://m.example:5000']\nca = ['corp.crt']\nclient = '/pki/node.pem'\n"},
			`ca = "OWNcorp.crt"` + "\n" + `client = [["/pki/node.pem", "/pki/node.pem"]]`,
		},
		"the settings of their server": {
			map[string]string{own + nodeconfig.HostsName: "skip_verify = true\nclient = [['/pki/node.crt', 'node.key']]\n"},
			`client = [["/pki/node.crt", "OWNnode.key"]]` + "\nskip_verify = true",
		},
	} {
		s, m := settings, newMachine(t, tt.files)
		s.CA = ""
		m.must(s)
		m.redirect(nodeconfig.Redirects{Mirror: s.Mirror, Registries: []string{"quay.io"}})
		want := "override_path = true\n" + strings.ReplaceAll(tt.want, "OWN", "DIR/"+own) + "\n" + blockEnd
		for _, file := range []string{"certs.d/docker.io/hosts.toml", quayHosts} {
			if got := m.files()[file]; !strings.HasSuffix(got, want) {
				t.Errorf("%s: %s is\n%s\nwant it to end with\n%s", name, file, got, want)
			}
		}
	}
}

// stm install runs the command of the release's updater, which may be older than stm.
func TestUpdater010UnderstandsTheSettings(t *testing.T) {
	const want = `point-containerd MIRROR_SETTINGS {"mirror":{"Host":"m.example:5000","Prefix":"p"},"plainHTTP":true,"ca":"CA\n","username":"ops","password":"p\"a\\ss",` +
		`"redirected":["docker.io"],"sandboxImage":"m.example:5000/p/pause:3.10","proof":"m.example:5000/p/updater:1"}`
	s := settings
	s.PlainHTTP = true
	text, err := json.Marshal(s)
	if got := nodeconfig.Command + " " + nodeconfig.SettingsVariable + " " + string(text); err != nil || got != want {
		t.Errorf("got %s: %v", got, err)
	}
}

func TestWhatCanBeRedirected(t *testing.T) {
	for host, want := range map[string]bool{
		"docker.io": true, "localhost:5000": true, "10.0.0.1:443": true, settings.Mirror.Host: false, everyHost: false, "..": false, "quay.io/shop": false, "": false,
	} {
		if got := redirectable(host, settings.Mirror); got != want {
			t.Errorf("%q: got %t", host, got)
		}
	}
}
