package mirror_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror"
	"github.com/shturval-updater/shturval-updater/test/loopback"
)

func (s *site) from(ref, path, tag string) bundle.Image {
	image := s.named(path, tag, s.image(path, ref))
	image.Ref = ref
	return image
}

func (s *site) configure(dir string, access mirror.NodeAccess) *mirror.NodeConfig {
	config := must(s.mirror().NodeConfig(s.t.Context(), s.keys(), access))(s.t)
	ok(s.t, config.Write(dir, false))
	return config
}

func readFile(t *testing.T, path ...string) string {
	return string(must(os.ReadFile(filepath.Join(path...)))(t))
}

const registryAnswersForTags = `[host."http://HOST/v2/platform"]
capabilities = ["pull"]
override_path = true
dial_timeout = "6s"
[host."https://registry-1.docker.io"]
capabilities = ["pull", "resolve"]
dial_timeout = "6s"
[host."http://HOST/v2/platform/"]
capabilities = ["pull", "resolve"]
override_path = true
`

func TestConfigCoversEveryReleaseAndNamesWhatItCannotServe(t *testing.T) {
	t.Parallel()
	s, dir := newSite(t), t.TempDir()
	host, _, _ := strings.Cut(s.location, "/")
	coredns := s.from("registry.k8s.io/coredns/coredns:v1", "coredns", "v1")
	s.release("2.9.0", coredns, s.from("registry.k8s.io/pause:3.9", "pause", "3.9"), s.from("docker.io/library/nginx:1", "library/nginx", "1"))
	s.release("2.10.0", coredns, s.from("registry.k8s.io/pause:3.10", "pause", "3.10"), s.from(host+"/team/own:1", "team/own", "1"))
	config := s.configure(dir, mirror.NodeAccess{PlainHTTP: true})
	unserved := []mirror.Unserved{{Ref: host + "/team/own:1", Use: s.location + "/team/own:1"}, {Ref: coredns.Ref, Use: s.location + "/coredns:v1"}}
	if !slices.Equal(config.Unserved, unserved) || !slices.Equal(config.Redirected, []string{"docker.io", "registry.k8s.io"}) || config.SandboxImage != s.location+"/pause:3.10" {
		t.Errorf("config = %+v", config)
	}
	for file, want := range map[string]string{
		host + "/hosts.toml":   "server = \"http://HOST\"\n\n[host]\n",
		"docker.io/hosts.toml": registryAnswersForTags,
		"kubeadm.yaml":         "apiVersion: kubeadm.k8s.io/v1beta4\nimageRepository: HOST/platform\nkind: ClusterConfiguration\n",
	} {
		if got := strings.ReplaceAll(readFile(t, dir, file), host, "HOST"); got != want {
			t.Errorf("%s is\n%s\nwant\n%s", file, got, want)
		}
	}
}

func TestConfigWithTLSCopiesNoKeyAndKeepsPathsAsText(t *testing.T) {
	t.Parallel()
	s, dir, cert := newSite(t), t.TempDir(), must(loopback.NewCertificate())(t)
	s.release("2.10.0", s.from("quay.io/team/web:1", web, "1"))
	odd := "/etc/a\"]]\nskip_verify = true\n\\.crt"
	s.configure(dir, mirror.NodeAccess{CA: slices.Concat(cert.Key, cert.CA), CertFile: odd, KeyFile: "/etc/node.key", NoFallback: true})
	var file struct {
		Server, CA   string
		Client       [][]string
		Capabilities []string
		Host         map[string]struct{}
		OverridePath bool `toml:"override_path"`
	}
	read := must(toml.Decode(readFile(t, dir, "quay.io/hosts.toml"), &file))(t)
	if len(read.Undecoded()) > 0 || !read.IsDefined("host") || len(file.Host) > 0 || !slices.Equal(file.Client[0], []string{odd, "/etc/node.key"}) || !file.OverridePath ||
		file.Server != "https://"+strings.Replace(s.location, "/", "/v2/", 1) {
		t.Errorf("hosts.toml holds %+v and %v", file, read.Undecoded())
	}
	if ca := readFile(t, dir, "quay.io", file.CA); ca != string(cert.CA) {
		t.Errorf("the CA's file is %q", ca)
	}
}

func TestConfigKeepsEveryCAOfFilesWithByteOrderMarks(t *testing.T) {
	t.Parallel()
	first, second, bom := must(loopback.NewCertificate())(t).CA, must(loopback.NewCertificate())(t).CA, []byte("\uFEFF")
	release := &bundle.Release{Version: "2.10.0"}
	files := func(ca ...[]byte) []mirror.File {
		return must(mirror.NodeConfigFor(registry.Location{Host: "127.0.0.1:5000"}, release, mirror.NodeAccess{CA: slices.Concat(ca...)}))(t).Files
	}
	if got, want := files(bom, first, bom, second), files(first, second); !reflect.DeepEqual(got, want) {
		t.Errorf("the files are %+v, want %+v", got, want)
	}
}

func TestConfigWritesNothingOverADifferingFile(t *testing.T) {
	t.Parallel()
	s, dir := newSite(t), t.TempDir()
	s.release("2.10.0", s.from("quay.io/team/web:1", web, "1"))
	ok(t, os.WriteFile(filepath.Join(dir, mirror.KubeadmFile), []byte("mine"), 0o600))
	config := must(s.mirror().NodeConfig(t.Context(), nil, mirror.NodeAccess{}))(t)
	if err := config.Write(dir, false); !errors.Is(err, mirror.ErrFileDiffers) || len(must(os.ReadDir(dir))(t)) != 1 || readFile(t, dir, mirror.KubeadmFile) != "mine" {
		t.Fatalf("Write: %v, want a refusal that changes nothing", err)
	}
	ok(t, config.Write(dir, true))
	wantWords(t, readFile(t, dir, mirror.KubeadmFile), "imageRepository")
}

func TestConfigRefusesWhatIsNoHostOrNotTrusted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.release("2.10.0", s.from("../outside/web:1", web, "1"))
	_, err := s.mirror().NodeConfig(t.Context(), s.keys(), mirror.NodeAccess{})
	wantError(t, err, "release 2.10.0", "../outside/web:1")
	_, err = s.mirror().NodeConfig(t.Context(), bundle.Keys{newKey(t).Public()}, mirror.NodeAccess{})
	wantError(t, err, "not signed by a trusted key")
}
