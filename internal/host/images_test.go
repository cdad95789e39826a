package host

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestKubeletRuntime(t *testing.T) {
	const crio = "unix:///run/crio/crio.sock"
	for name, tt := range map[string]struct {
		files []string
		want  string
	}{
		"a comment":          {[]string{"# containerRuntimeEndpoint: unix:///old.sock\ncontainerRuntimeEndpoint: " + crio}, crio},
		"no setting":         {nil, defaultRuntime},
		"a flag wins":        {[]string{`KUBELET_KUBEADM_ARGS="--container-runtime-endpoint=` + crio + `"`, "containerRuntimeEndpoint: unix:///other.sock"}, crio},
		"a flag with blanks": {[]string{"--container-runtime-endpoint " + crio + " --v=2"}, crio},
		"a quoted bare path": {[]string{`KUBELET_KUBEADM_ARGS=""`, `containerRuntimeEndpoint: "/run/crio/crio.sock"`}, crio},
		"an empty setting":   {[]string{"containerRuntimeEndpoint: \"\"\nstaticPodPath: /etc/kubernetes/manifests"}, defaultRuntime},
	} {
		dir := t.TempDir()
		paths := []string{filepath.Join(dir, "absent")}
		for i, text := range tt.files {
			paths = append(paths, filepath.Join(dir, strconv.Itoa(i)))
			ok(t, os.WriteFile(paths[i+1], []byte(text+"\n"), 0o600))
		}
		if got, err := runtimeIn(paths); err != nil || got != tt.want {
			t.Errorf("%s: runtimeIn() = %q, %v; want %s", name, got, err, tt.want)
		}
	}
}

// imageService is a container runtime that knows one tag, of a registry that wants a password.
type imageService struct {
	cri.UnimplementedImageServiceServer
	mu sync.Mutex
	// local and remote are what the tag is on the node and in the registry, if it is there.
	local, remote digest.Digest
}

func (s *imageService) ImageStatus(context.Context, *cri.ImageStatusRequest) (*cri.ImageStatusResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.local == "" {
		return &cri.ImageStatusResponse{}, nil
	}
	return &cri.ImageStatusResponse{Image: &cri.Image{RepoDigests: []string{"mirror:5000/pause@" + s.local.String()}}}, nil
}

func (s *imageService) PullImage(_ context.Context, r *cri.PullImageRequest) (*cri.PullImageResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.GetAuth().GetPassword() != "secret" {
		return nil, status.Error(codes.Unknown, "401 Unauthorized")
	}
	if s.remote == "" {
		return nil, status.Error(codes.NotFound, "no such tag")
	}
	s.local = s.remote
	return &cri.PullImageResponse{}, nil
}

func (s *imageService) serve(t *testing.T) cri.ImageServiceClient {
	socket := filepath.Join(t.TempDir(), "cri")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	ok(t, err)
	server := grpc.NewServer()
	cri.RegisterImageServiceServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	ok(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return cri.NewImageServiceClient(conn)
}

func TestPullImage(t *testing.T) {
	signed, other := digest.FromString("signed"), digest.FromString("other")
	login := auth.StaticCredential("mirror:5000", auth.Credential{Username: "node", Password: "secret"})
	for name, tt := range map[string]struct {
		ref           string
		local, remote digest.Digest
		failure       string
	}{
		"pulled":                        {"mirror:5000/pause:3.10", "", signed, ""},
		"there, so no registry is used": {"mirror:5000/pause:3.10", signed, "", ""},
		"a stale tag is pulled again":   {"mirror:5000/pause:3.10", other, signed, ""},
		"the registry's tag is another": {"mirror:5000/pause:3.10", "", other, "is " + other.String() + " on this node, and the release names " + signed.String()},
		"not in the registry":           {"mirror:5000/pause:3.10", "", "", "pull mirror:5000/pause:3.10: no such tag"},
		"another host gets no password": {"elsewhere.example/pause:3.10", "", signed, "401"},
	} {
		runtime := &imageService{local: tt.local, remote: tt.remote}
		err := pullImage(t.Context(), runtime.serve(t), hosttask.Image{Ref: tt.ref, Digest: signed}, login)
		if (err == nil) != (tt.failure == "") || err != nil && !strings.Contains(err.Error(), tt.failure) {
			t.Errorf("%s: got error %v, want %q", name, err, tt.failure)
		}
	}
}
