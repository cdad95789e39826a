//go:build e2e && linux

package containerd

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/util/wait"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/test/lab"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

const isolated = `version = 2
root = "DIR/root"
state = "DIR/state"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri"]
[grpc]
address = "DIR/sock"
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"
[plugins."io.containerd.grpc.v1.cri".cni]
conf_dir = "DIR/cni"
[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "DIR/certs.d"
`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// process is a real containerd, which the test runs in place of systemd.
type process struct {
	service
	t   *testing.T
	cmd *exec.Cmd
}

func (p *process) restartable(context.Context) error { return nil }

func (p *process) stop() {
	if p.cmd != nil && p.cmd.Process != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
	}
}

func (p *process) restart(ctx context.Context) error {
	p.stop()
	p.cmd = exec.CommandContext(ctx, p.binary, "--config", p.config, "--log-level", "warn")
	p.cmd.Env, p.cmd.Stderr = []string{"PATH=" + os.Getenv("PATH")}, p.t.Output()
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := p.cmd.Start(); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
		return nil == p.call(func(conn *grpc.ClientConn) error {
			_, err := cri.NewImageServiceClient(conn).ListImages(ctx, &cri.ListImagesRequest{})
			return err
		}), nil
	})
}

// pulls wants a name to give the image with this ID.
func (p *process) pulls(image string, secret *cri.AuthConfig, want string) {
	p.t.Helper()
	if got, err := p.pullWith(image, secret); err != nil || got != want {
		p.t.Fatalf("%s gives %s, want %s: %v", image, got, want, err)
	}
}

func (p *process) pullWith(image string, secret *cri.AuthConfig) (id string, err error) {
	err = p.call(func(conn *grpc.ClientConn) error {
		got, err := cri.NewImageServiceClient(conn).PullImage(p.t.Context(), &cri.PullImageRequest{Image: &cri.ImageSpec{Image: image}, Auth: secret})
		id = got.GetImageRef()
		return err
	})
	return id, err
}

// site is a registry behind a door, which notes each request and the login that comes with it.
type site struct {
	*httptest.Server
	t     *testing.T
	store *testregistry.Registry
	// down has it hang up. refusesHeader has it refuse a login until it has asked for one.
	down, refusesHeader atomic.Bool

	mu   sync.Mutex
	seen []string
}

func newSite(t *testing.T, user login) *site {
	s := &site{t: t, store: testregistry.Start(t, testregistry.Options{})}
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.store.Host})
	var asked atomic.Bool
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		username, password, given := req.BasicAuth()
		s.mu.Lock()
		s.seen = append(s.seen, username+" "+req.URL.Path)
		s.mu.Unlock()
		switch {
		case s.down.Load():
			panic(http.ErrAbortHandler)
		case given && s.refusesHeader.Load() && !asked.Load():
			w.WriteHeader(http.StatusForbidden)
		case user != login{username, password}:
			asked.Store(s.refusesHeader.Load())
			w.Header().Set("WWW-Authenticate", `Basic realm="site"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			forward.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *site) host() string { return s.Listener.Addr().String() }

// push gives a name a new image, and returns its ID and its digest.
func (s *site) push(path string) (id, digest string) {
	image, err := random.Image(64, 3)
	check(s.t, err)
	ref, err := name.ParseReference(s.store.Host + "/" + path)
	check(s.t, err)
	check(s.t, remote.Write(ref, image))
	config, err := image.ConfigName()
	check(s.t, err)
	manifest, err := image.Digest()
	check(s.t, err)
	return config.String(), manifest.String()
}

// neverSaw looks at the requests since its last call.
func (s *site) neverSaw(words ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, word := range words {
		if slices.ContainsFunc(s.seen, func(request string) bool { return strings.Contains(request, word) }) {
			s.t.Errorf("%q is among the requests %q", word, s.seen)
		}
	}
	s.seen = nil
}

func TestRedirectsInARealContainerd(t *testing.T) {
	for version, binaries := range map[string]func(context.Context) (string, error){"1.6": lab.DebianBinaries, "2": lab.Containerd.Binaries} {
		t.Run(version, func(t *testing.T) {
			dir, err := binaries(t.Context())
			check(t, err)
			followRedirects(t, filepath.Join(dir, "containerd"))
		})
	}
}

func followRedirects(t *testing.T, binary string) {
	mirror, origin := newSite(t, login{"nodes", `p"a\ss`}), newSite(t, login{"ann", "hers"})
	mirror.StartTLS()
	origin.Start()
	hers := &cri.AuthConfig{Username: "ann", Password: "hers"}
	m := newMachine(t, map[string]string{"config.toml": isolated})
	files := layout{config: filepath.Join(m.dir, "config.toml")}
	p := &process{t: t, service: service{binary: binary, config: files.config, endpoint: "unix://" + m.dir + "/sock"}}
	t.Cleanup(p.stop)
	check(t, p.restart(t.Context()))
	n := node{daemon: p, layout: files, pending: filepath.Join(m.dir, "pending")}
	s := nodeconfig.Settings{
		Mirror: registry.Location{Host: mirror.host(), Prefix: "p"}, Username: "nodes", Password: `p"a\ss`, Proof: mirror.host() + "/p/updater:1",
		CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mirror.Certificate().Raw})), Redirected: []string{origin.host()},
	}
	mirror.push("p/updater:1")
	_, err := n.setUp(t.Context(), s)
	check(t, err)
	at, hosts := origin.host()+"/", "certs.d/"+origin.host()+"/hosts.toml"

	t.Log("A tag follows its registry, and each login goes only where it belongs.")
	frozen, _ := mirror.push("p/redis:7")
	for range 2 {
		moved, _ := origin.push("redis:7")
		p.pulls(at+"redis:7", hers, moved)
	}
	t.Log("The mirror serves what the registry lacks or refuses.")
	only, _ := mirror.push("p/only:1")
	p.pulls(at+"only:1", hers, only)
	p.pulls(at+"redis:7", nil, frozen)
	origin.neverSaw("nodes")
	mirror.neverSaw("ann")

	t.Log("A registry that is out of reach is asked for a tag and no more, also by a pod with a Secret for it.")
	origin.down.Store(true)
	for i, secret := range []*cri.AuthConfig{nil, hers} {
		operand, _ := mirror.push(fmt.Sprint("p/operand:", i))
		p.pulls(fmt.Sprint(at, "operand:", i), secret, operand)
	}
	pinned, digest := mirror.push("p/pinned:1")
	p.pulls(at+"pinned@"+digest, nil, pinned)
	origin.neverSaw("nodes", "sha256:")
	mirror.neverSaw("ann")
	origin.down.Store(false)

	t.Log("The redirect of 0.1.0 freezes a tag, until an update renews it.")
	m.put(map[string]string{hosts: strings.ReplaceAll(of010, "m.example:5000", mirror.host())})
	p.pulls(at+"redis:7", nil, frozen)
	_, err = n.redirect(t.Context(), nodeconfig.Redirects{Mirror: s.Mirror})
	check(t, err)
	moved, _ := origin.push("redis:7")
	p.pulls(at+"redis:7", hers, moved)

	t.Log("A server of the administrator's stands for the registry.")
	cache := newSite(t, login{})
	cache.Start()
	cached, _ := cache.push("redis:7")
	m.put(map[string]string{hosts: "server = '" + cache.URL + "'\n"})
	_, err = n.setUp(t.Context(), s)
	check(t, err)
	origin.neverSaw()
	p.pulls(at+"redis:7", nil, cached)
	origin.neverSaw("/")
	cache.neverSaw("nodes")

	t.Log("A mirror that takes the header is never asked without it, not for an image that it lacks, nor after a renewal.")
	basic := s
	basic.BasicLogin = true
	_, err = n.setUp(t.Context(), basic)
	check(t, err)
	_, err = n.redirect(t.Context(), nodeconfig.Redirects{Mirror: s.Mirror})
	check(t, err)
	if _, err := p.pullWith(at+"absent:1", hers); err == nil {
		t.Error("an image that nobody has is pulled")
	}
	mirror.neverSaw("ann")
	_, err = n.setUp(t.Context(), s)
	check(t, err)

	t.Log("A mirror that refuses the header is asked without it.")
	mirror.refusesHeader.Store(true)
	operand, _ := mirror.push("p/operand:2")
	p.pulls(at+"operand:2", nil, operand)
}
