package host

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

const (
	kubeletConfig = "/etc/kubernetes/kubelet.conf"
	apiTimeout    = 90 * time.Second
)

// kubectl acts as the node, which every host can. A later release may have been staged in the place of the task's.
func (h machine) kubectl(ctx context.Context, t hosttask.Task, args ...string) (string, error) {
	binary := filepath.Join(h.staged(t.Programs), "kubectl")
	if staged, _ := filepath.Glob(filepath.Join(h.Dir, "programs", "*[0-9a-f]", "kubectl")); len(staged) > 0 {
		binary = staged[0]
	}
	return Ask(ctx, binary, append([]string{"--kubeconfig=" + kubeletConfig, "--request-timeout=5s"}, args...)...)
}

func (h machine) askAPIServer(ctx context.Context, t hosttask.Task) error {
	_, err := h.kubectl(ctx, t, "get", "--raw=/readyz")
	return err
}

func (h machine) awaitAPIServer(ctx context.Context, t hosttask.Task) error {
	return retryAPI(ctx, func() error { return h.askAPIServer(ctx, t) })
}

// retryAPI repeats a request until it succeeds, as an API server may just be restarting. It returns the last error.
func retryAPI(ctx context.Context, request func() error) (err error) {
	_ = wait.PollUntilContextTimeout(ctx, 2*time.Second, apiTimeout, true, func(context.Context) (bool, error) {
		err = request()
		return err == nil, nil
	})
	return err
}

// lastLine is the complaint of a binary that has failed.
func lastLine(err error) string {
	_, complaint, _ := strings.Cut(err.Error(), "exit status 1: ")
	complaint = cmp.Or(complaint, err.Error())
	return complaint[strings.LastIndex(complaint, "\n")+1:]
}
