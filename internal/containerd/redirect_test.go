package containerd

import (
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

const (
	operand   = "quay.io/shop/engine:2"
	quayHosts = "certs.d/quay.io/hosts.toml"

	registryFirst = `# BEGIN stm install
[host."https://quay.io"]
capabilities = ["pull", "resolve"]
[host."https://m.example:5000/v2/p"]
capabilities = ["pull", "resolve"]
override_path = true
ca = "DIR/certs.d/m.example:5000/ca.crt"
# END stm install
`
)

func (m *machine) redirect(r Redirects) Redirected {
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

func TestWhoIsAskedFirst(t *testing.T) {
	const head = `failed to resolve reference "quay.io/shop/engine:2": `
	closed := errors.New(head + `failed to do request: Head "https://quay.io/v2/shop/engine/manifests/2": dial tcp: lookup quay.io: no such host`)
	private := errors.New(head + "unexpected status from HEAD request to https://quay.io/v2/shop/engine/manifests/2: 401 Unauthorized")
	for name, tt := range map[string]struct {
		// images has one for each hop.
		images      []string
		pullFail    error
		mirrorFirst bool
	}{
		"the registry, where the node reaches it":     {images: []string{operand}},
		"also if the image needs a login there":       {images: []string{operand}, pullFail: private},
		"or only the mirror has it":                   {images: []string{operand}, pullFail: errors.New(head + operand + ": not found")},
		"or containerd 1.6 is rate-limited":           {images: []string{operand}, pullFail: errors.New(head + "pulling from host quay.io failed with status code [manifests 2]: 429")},
		"or the download takes too long":              {images: []string{operand}, pullFail: errors.New("context deadline exceeded")},
		"the mirror, in a closed network":             {images: []string{operand}, pullFail: closed, mirrorFirst: true},
		"also for a name with a digest":               {images: []string{operand + "@sha256:" + strings.Repeat("0", 64)}, pullFail: closed, mirrorFirst: true},
		"the registry, if no service pulls from it":   {images: []string{""}, pullFail: closed},
		"the mirror, once a later release needs that": {images: []string{"", operand, ""}, pullFail: closed, mirrorFirst: true},
	} {
		t.Run(name, func(t *testing.T) {
			m := installed(t, nil)
			want := m.files()
			if want[quayHosts] = registryFirst; tt.mirrorFirst {
				want[quayHosts] = want["certs.d/docker.io/hosts.toml"]
			}
			m.pullFail = tt.pullFail
			for i, image := range append(tt.images, tt.images...) {
				got := m.redirect(Redirects{Mirror: settings.Mirror, Registries: map[string]string{"quay.io": image, "docker.io": "docker.io/library/redis:7"}})
				if added := len(got.Added) == 1; !got.SetUp || added != (i == 0) {
					t.Errorf("run %d gives %+v", i, got)
				}
			}
			if got := m.files(); !maps.Equal(got, want) || m.restarts > 0 {
				t.Errorf("after %d restarts the files are %q, want %q", m.restarts, got, want)
			}
		})
	}
}

func TestARedirectThatWasCutOffIsFinished(t *testing.T) {
	m := installed(t, nil)
	trial := hostsDirs{&draft{}, []string{filepath.Join(m.dir, "certs.d")}}.forms(settings, "quay.io").trial
	if err := writeHosts(filepath.Join(m.dir, quayHosts), trial); err != nil {
		t.Fatal(err)
	}
	r := Redirects{Mirror: settings.Mirror, Registries: map[string]string{"quay.io": ""}, DryRun: true}
	if got := m.redirect(r); len(got.Added) != 1 {
		t.Errorf("a plan takes it for done: %+v", got)
	}
	r.DryRun = false
	m.redirect(r)
	if got := m.files()[quayHosts]; got != registryFirst {
		t.Errorf("got\n%s", got)
	}
}

func TestWhereNoRedirectIsWritten(t *testing.T) {
	const theirs = "[host.'https://cache.example']\n"
	byHand := map[string]string{
		"config.toml":                       "version = 2\n[plugins.'io.containerd.grpc.v1.cri'.registry]\nconfig_path = 'DIR/certs.d'\n",
		"certs.d/m.example:5000/hosts.toml": "[host.'https://m.example:5000']\n",
	}
	left := Redirected{SetUp: true, Left: []string{"quay.io"}}
	for name, tt := range map[string]struct {
		machine *machine
		change  func(*Redirects)
		want    Redirected
	}{
		"a dry run":               {installed(t, nil), func(r *Redirects) { r.DryRun = true }, Redirected{SetUp: true, Added: []string{"quay.io"}}},
		"another mirror":          {installed(t, nil), func(r *Redirects) { r.Mirror.Host = "other.example" }, Redirected{}},
		"the same without TLS":    {installed(t, nil), func(r *Redirects) { r.PlainHTTP = true }, Redirected{}},
		"no config_path":          {machine: newMachine(t, nil)},
		"set up by hand":          {machine: newMachine(t, byHand)},
		"the administrator's own": {machine: installed(t, map[string]string{quayHosts: theirs}), want: left},
		"their certificates":      {machine: installed(t, map[string]string{"certs.d/quay.io/ca.crt": "CA"}), want: left},
		"their _default":          {machine: installed(t, map[string]string{"certs.d/_default/hosts.toml": theirs}), want: left},
	} {
		r, before := Redirects{Mirror: settings.Mirror, Registries: map[string]string{"quay.io": operand}}, tt.machine.files()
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
			map[string]string{own + hostsName: "skip_verify = true\n[host.'https://m.example:5000']\nca = ['corp.crt']\nclient = '/pki/node.pem'\n"},
			`ca = "OWNcorp.crt"` + "\n" + `client = [["/pki/node.pem", "/pki/node.pem"]]`,
		},
		"the settings of their server": {
			map[string]string{own + hostsName: "skip_verify = true\nclient = [['/pki/node.crt', 'node.key']]\n"},
			`client = [["/pki/node.crt", "OWNnode.key"]]` + "\nskip_verify = true",
		},
	} {
		s, m := settings, newMachine(t, tt.files)
		s.CA = ""
		m.must(s)
		m.redirect(Redirects{Mirror: s.Mirror, Registries: map[string]string{"quay.io": ""}})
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
	if got := Command + " " + SettingsVariable + " " + string(text); err != nil || got != want {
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
