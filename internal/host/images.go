package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

const defaultRuntime = "unix:///run/containerd/containerd.sock"

// runtimeSources are where kubeadm tells the kubelet of its runtime, in the kubelet's order of precedence.
var runtimeSources = []string{kubeadmKubeletDir + "/" + flagsFile, kubeadmKubeletDir + "/" + instanceFile, kubeadmKubeletDir + "/" + configFile}

var runtimeSetting = regexp.MustCompile(`(?m)^[^#\n]*?(?:--container-runtime-endpoint[= ]|containerRuntimeEndpoint: *)["']?(?:unix://)?(/[^\s"']+)`)

// KubeletRuntime returns the address at which the kubelet reaches its container runtime.
func KubeletRuntime() (string, error) { return runtimeIn(runtimeSources) }

func runtimeIn(files []string) (string, error) {
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if m := runtimeSetting.FindSubmatch(text); m != nil {
			return "unix://" + string(m[1]), nil
		}
	}
	return defaultRuntime, nil
}

func connectRuntime() (*grpc.ClientConn, error) {
	runtime, err := KubeletRuntime()
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient(runtime, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, fmt.Errorf("connect to the container runtime: %w", err)
	}
	return conn, nil
}

// pull makes sure that each tag, as this node resolves it, is the image that the release names.
// kubeadm and the static pods go by tag, and a tag proves nothing.
func pull(ctx context.Context, images []hosttask.Image, login auth.CredentialFunc) error {
	conn, err := connectRuntime()
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	for _, image := range images {
		if err := pullImage(ctx, cri.NewImageServiceClient(conn), image, login); err != nil {
			return err
		}
	}
	return nil
}

func pullImage(ctx context.Context, runtime cri.ImageServiceClient, image hosttask.Image, login auth.CredentialFunc) error {
	spec := &cri.ImageSpec{Image: image.Ref}
	if seen, err := digestsOf(ctx, runtime, spec); err != nil || slices.Contains(seen, image.Digest.String()) {
		return err
	}
	registry, _, _ := strings.Cut(image.Ref, "/")
	credential, err := login(ctx, registry)
	if err != nil {
		return err
	}
	request := &cri.PullImageRequest{Image: spec}
	if credential != auth.EmptyCredential {
		request.Auth = &cri.AuthConfig{
			Username: credential.Username, Password: credential.Password,
			IdentityToken: credential.RefreshToken, RegistryToken: credential.AccessToken,
		}
	}
	if _, err := runtime.PullImage(ctx, request); err != nil {
		return fmt.Errorf("pull %s: %s; kubeadm's imageRepository must lead to the mirror; %s", image.Ref, status.Convert(err).Message(), hosttask.SetUpAdvice)
	}
	seen, err := digestsOf(ctx, runtime, spec)
	if err != nil || slices.Contains(seen, image.Digest.String()) {
		return err
	}
	return fmt.Errorf("image %s is %s on this node, and the release names %s; kubeadm's imageRepository must lead to the mirror, and the tag there must be the release's",
		image.Ref, strings.Join(seen, " or "), image.Digest)
}

func digestsOf(ctx context.Context, runtime cri.ImageServiceClient, spec *cri.ImageSpec) ([]string, error) {
	answer, err := runtime.ImageStatus(ctx, &cri.ImageStatusRequest{Image: spec})
	if err != nil {
		return nil, fmt.Errorf("ask the container runtime for %s: %w", spec.GetImage(), err)
	}
	var digests []string
	for _, pinned := range answer.GetImage().GetRepoDigests() {
		_, d, _ := strings.Cut(pinned, "@")
		digests = append(digests, d)
	}
	return digests, nil
}
